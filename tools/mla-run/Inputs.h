//===- Inputs.h - Takes tensors as people save them -------------*- C++ -*-===//

#ifndef MLA_TOOLS_RUN_INPUTS_H
#define MLA_TOOLS_RUN_INPUTS_H

#include "Support.h"
#include "mla/Safetensors/Safetensors.h"

#include <list>

namespace mla::run {

/// The safetensors name of a type.
const char *dtypeOf(MlaType type);

class Inputs {
public:
  explicit Inputs(const std::string &path);

  /// The tensor for a parameter, in host memory that lives as long as this.
  /// Adapts its spelling; whether the shape is right is for the runtime to say.
  MlaTensor take(const MlaParameter &parameter);

  /// The tensor as the file has it. Refuses if it is missing.
  const safetensors::Tensor &stored(const MlaParameter &parameter) const;

  /// Copies the data of a tensor from `take` without keeping both in memory.
  void copyOut(const MlaTensor &tensor, void *destination) const;

private:
  std::string path;
  std::unique_ptr<safetensors::InputFile> file;
  safetensors::Tensors tensors;
  std::list<std::vector<int32_t>> narrowed;
  std::list<std::vector<int64_t>> widened;
  std::list<std::vector<float>> converted;
};

} // namespace mla::run

#endif // MLA_TOOLS_RUN_INPUTS_H
