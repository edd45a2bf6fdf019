#include "Plugins.h"

#include "mlir/Tools/Plugins/DialectPlugin.h"
#include "mlir/Tools/Plugins/PassPlugin.h"
#include "llvm/Support/WithColor.h"

using namespace mlir;

static llvm::Error load(const std::string &path, bool hasPasses, DialectRegistry &registry) {
  if (MLA_IS_STATIC)
    return llvm::createStringError(
        "this mla-opt has MLIR linked in statically, as in a wheel, and so cannot load '" + path +
        "'; one built by scripts/build.sh can");
  if (hasPasses) {
    llvm::Expected<PassPlugin> plugin = PassPlugin::load(path);
    if (plugin)
      plugin->registerPassRegistryCallbacks();
    return plugin.takeError();
  }
  llvm::Expected<DialectPlugin> plugin = DialectPlugin::load(path);
  if (plugin)
    plugin->registerDialectRegistryCallbacks(registry);
  return plugin.takeError();
}

LogicalResult mlac::loadPlugins(SmallVectorImpl<char *> &arguments, DialectRegistry &registry) {
  for (char **at = arguments.begin() + 1; at != arguments.end() && StringRef(*at) != "--";) {
    StringRef word = *at;
    auto [flag, path] = word.ltrim('-').split('=');
    char **end = at + (word.contains('=') ? 1 : 2);
    if (!word.starts_with("-") || (flag != "load-pass-plugin" && flag != "load-dialect-plugin") ||
        end > arguments.end()) {
      ++at;
      continue;
    }
    if (llvm::Error error =
            load(word.contains('=') ? path.str() : at[1], flag == "load-pass-plugin", registry)) {
      llvm::WithColor::error() << "--" << flag << ": " << toString(std::move(error)) << '\n';
      return failure();
    }
    at = arguments.erase(at, end);
  }
  return success();
}
