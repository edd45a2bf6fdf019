#ifndef MLA_PIPELINE_PIPELINE_H
#define MLA_PIPELINE_PIPELINE_H

namespace mlac {

/// Registers this project's passes, the upstream ones that it uses, and the `mla-lower` pipeline.
void registerPasses();

} // namespace mlac

#endif
