#ifndef MLA_TOOLS_MLA_OPT_HELP_H
#define MLA_TOOLS_MLA_OPT_HELP_H

#include <string>

namespace mlac {

/// The start of `--help`: our passes, in the order of the pipeline. Their flags must be registered.
std::string describeOwnPasses();

} // namespace mlac

#endif
