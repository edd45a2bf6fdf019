//===- BufferResource.h - The descriptor of buffer instructions -----------===//

#ifndef MLA_SIMULATOR_ISA_BUFFERRESOURCE_H
#define MLA_SIMULATOR_ISA_BUFFERRESOURCE_H

#include "Machine/Wave.h"

namespace mla::sim {

struct BufferResource {
  /// Reads the four SGPRs that `operand` names.
  BufferResource(const Wave &wave, const Operand &operand) {
    const uint32_t *words = &wave.sgprs[operand.reg];
    base = words[0] | uint64_t{words[1] & 0xffff} << 32;
    stride = (words[1] >> 16) & 0x3fff;
    records = words[2];
    isSwizzled = words[1] >> 31 != 0 || ((words[3] >> 23) & 1) != 0;
    isUnbound = ((words[3] >> 15) & 0xf) == 0;
  }

  uint64_t base;
  uint32_t stride;
  uint32_t records;
  /// Either swizzling or the addition of the thread's number is on.
  bool isSwizzled;
  /// The data format is "invalid".
  bool isUnbound;
};

} // namespace mla::sim

#endif // MLA_SIMULATOR_ISA_BUFFERRESOURCE_H
