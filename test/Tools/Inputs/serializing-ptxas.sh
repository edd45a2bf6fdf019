#!/bin/sh
echo "ptxas info    : (C7510) Potential Performance Loss: wgmma.mma_async instructions are serialized" \
  "due to ill formed pipeline stage in the function 'square_0'"
exec ptxas "$@"
