// Binds tensors to an entry point's arguments, and runs it.

#include "mla/Interpreter/Interpreter.h"

#include "mla/Dialect/Host/IR/HostDialect.h"

#include "Frame.h"

namespace mlac::eval {

FailureOr<Shape> Sizes::resolve(const Argument &argument) const {
  Location loc = argument.value.getLoc();
  Shape shape(argument.getType().getShape());
  if (auto given = shapes.find(argument.name); given != shapes.end())
    shape = given->second;
  else if (fallback)
    llvm::replace(shape, ShapedType::kDynamic, *fallback);
  if (ShapedType::isDynamicShape(shape))
    return emitError(loc) << argument.name << " is " << argument.getType()
                          << ", and nothing gives its shape: pass --size or --shape";
  if (failed(checkSize(loc, argument.name, argument.getType(), shape)))
    return failure();
  return shape;
}

static LogicalResult bindInput(Buffer &buffer, const Argument &argument, const Array &input) {
  Location loc = argument.value.getLoc();
  if (Type needed = argument.getType().getElementType(); input.element != needed)
    return emitError(loc) << argument.name << " has elements of " << input.element << ", but needs "
                          << needed;
  if (failed(buffer.allocate(loc, input.shape)))
    return failure();
  buffer.copyFrom(input);
  return success();
}

static LogicalResult bind(Buffer &buffer, const Argument &argument, const Arrays &inputs,
                          const Sizes &sizes) {
  Location loc = argument.value.getLoc();
  auto input = inputs.find(argument.name);
  if (input != inputs.end() && (argument.read || !argument.declared))
    return bindInput(buffer, argument, input->second);
  if (!argument.written || (argument.declared && argument.read))
    return emitError(loc) << "the input has no tensor called " << argument.name;
  if (argument.sized && !argument.getType().hasStaticShape())
    return success();
  FailureOr<Shape> shape = sizes.resolve(argument);
  return failed(shape) ? failure() : buffer.allocate(loc, *shape);
}

/// Checks the promise of `host.align`, which the strides of a dense tensor can break.
static LogicalResult checkAlignment(const Argument &argument, const Buffer &buffer) {
  uint64_t needed = host::getAlignment(argument.value);
  if (!needed || ShapedType::isDynamicShape(buffer.getShape()))
    return success();
  Shape declared = argument.getType().getStridesAndOffset().first;
  for (auto [axis, stride] : llvm::enumerate(declared)) {
    int64_t bytes = buffer.getStride(axis) * buffer.getElementBytes();
    if (ShapedType::isDynamic(stride) && bytes % needed)
      return emitError(argument.value.getLoc())
             << "axis " << axis << " of " << argument.name << " has a stride of " << bytes
             << " bytes, but needs a multiple of " << needed;
  }
  return success();
}

FailureOr<Arrays> run(const Entry &entry, const Arrays &inputs, const Options &options) {
  func::FuncOp function = entry.function;
  Machine machine{options};
  std::unique_ptr<Frame> frame = Frame::create(function, machine, /*target=*/nullptr);
  if (!frame)
    return failure();
  for (const Argument &argument : entry.arguments) {
    Bits number = machine.buffers.size();
    Buffer &buffer = machine.buffers.emplace_back(argument.name, argument.getType(),
                                                  argument.written || !argument.declared);
    if (failed(bind(buffer, argument, inputs, options.sizes)) ||
        failed(checkAlignment(argument, buffer)))
      return failure();
    frame->fill(argument.value, argument.isScalar() ? *buffer.load(function, {}) : number);
  }
  if (failed(runBlock(*frame, function.front())))
    return failure();

  Arrays outputs;
  for (auto [argument, buffer] : llvm::zip(entry.arguments, machine.buffers)) {
    // An output may have had no shape at the start.
    if (failed(buffer.requireAllocated(function)) || failed(checkAlignment(argument, buffer)))
      return failure();
    if (argument.written)
      outputs.emplace(argument.name, buffer.toArray());
  }
  return outputs;
}

} // namespace mlac::eval
