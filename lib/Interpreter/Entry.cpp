// Finds an entry point, and what its arguments are called and used for.

#include "mla/Dialect/Host/IR/EntryPoint.h"
#include "mla/Dialect/Host/IR/HostDialect.h"
#include "mla/Dialect/Lane/IR/LaneDialect.h"
#include "mla/Dialect/Tile/Utils/Inline.h"
#include "mla/Dialect/Tile/Utils/Slice.h"

#include "Buffer.h"
#include "MLA/Attention.h"

namespace mlac::eval {

/// Notes what the users of `value`, which stands for `argument`, do to it.
static void traceUses(Value value, Argument &argument) {
  for (OpOperand &use : value.getUses()) {
    Operation *user = use.getOwner();
    if (auto launch = dyn_cast<host::LaunchOp>(user)) {
      auto kernel = SymbolTable::lookupNearestSymbolFrom<func::FuncOp>(user, launch.getKernel());
      unsigned number = use.getOperandNumber() - launch.getArguments().getBeginOperandIndex();
      if (kernel && !kernel.isExternal() && number < kernel.getNumArguments() &&
          !isa<MemRefType>(kernel.getArgumentTypes()[number]))
        traceUses(kernel.getArgument(number), argument);
    }
    if (isAlias(user) || isa<arith::SelectOp>(user))
      traceUses(user->getResult(0), argument);
    bool atomic = isa<lane::AtomicAddOp>(user);
    argument.read |=
        atomic || isa<host::TensorMapOp>(user) || hasEffect<MemoryEffects::Read>(user, value);
    argument.written |= atomic || hasEffect<MemoryEffects::Write>(user, value);
  }
}

static bool isSizedByPreconditions(BlockArgument value) {
  Shape shape(cast<MemRefType>(value.getType()).getShape());
  for (Operation *user : value.getUsers())
    if (auto precondition = dyn_cast<host::RequireSizeOp>(user);
        precondition && precondition.getRelation() == host::Relation::eq)
      shape[precondition.getAxis()] = 0;
  return ShapedType::isStaticShape(shape);
}

static void applyRole(Entry &entry, const Role &role) {
  auto argument = llvm::find_if(entry.arguments,
                                [&](const Argument &other) { return other.value == role.tensor; });
  if (argument == entry.arguments.end())
    return;
  if (argument->name.empty() && !entry.findArgument(role.name))
    argument->name = role.name;
  (role.kind == Role::Read ? argument->read : argument->written) = true;
  argument->sized |= role.kind == Role::WrittenAndSized;
}

static FailureOr<Entry> describe(func::FuncOp function) {
  Entry entry{function, {}};
  for (BlockArgument value : function.getArguments()) {
    unsigned number = value.getArgNumber();
    bool isScalar = host::isScalarArgument(value.getType());
    if (!isScalar && failed(checkBufferType(value.getLoc(), "argument " + std::to_string(number),
                                            value.getType())))
      return failure();
    auto name = function.getArgAttrOfType<StringAttr>(number, host::kNameAttr);
    Argument &argument = entry.arguments.emplace_back(Argument{value, name ? name.str() : ""});
    argument.read = isScalar;
    argument.sized = isScalar || isSizedByPreconditions(value);
    if (!isScalar)
      traceUses(value, argument);
  }
  function.walk([&](Operation *op) {
    for (const Role &role : rolesIn(op))
      applyRole(entry, role);
  });

  for (auto [number, argument] : llvm::enumerate(entry.arguments)) {
    if (argument.name.empty())
      argument.name = "arg" + std::to_string(number);
    if (entry.findArgument(argument.name) != &argument)
      return emitError(argument.value.getLoc()) << "two arguments are called " << argument.name;
    if (auto access = function.getArgAttrOfType<StringAttr>(number, host::kAccessAttr)) {
      argument.declared = true;
      argument.read = access != "out";
      argument.written = access != "in";
    }
  }
  return entry;
}

FailureOr<Entry> Entry::find(ModuleOp module, StringRef name) {
  SmallVector<func::FuncOp> found;
  for (auto function : module.getOps<func::FuncOp>())
    if (!function.isExternal() && (name.empty() ? function.isPublic() : function.getName() == name))
      found.push_back(function);
  if (found.empty() && !name.empty())
    return emitError(module.getLoc()) << "the module defines no function called " << name;
  if (found.size() != 1)
    return emitError(module.getLoc())
           << "the module has " << found.size() << " public functions, but needs one or an --entry";
  if (found.front().getNumResults() || !found.front().getBody().hasOneBlock())
    return emitError(found.front().getLoc()) << "an entry point must have one block and no results";
  // Or it would be erased, if it is also a helper.
  found.front().setPublic();
  if (failed(tile::inlineHelpers(module)))
    return failure();
  return describe(found.front());
}

const Argument *Entry::findArgument(StringRef name) const {
  auto found = llvm::find_if(arguments, [&](const Argument &other) { return other.name == name; });
  return found == arguments.end() ? nullptr : &*found;
}

} // namespace mlac::eval
