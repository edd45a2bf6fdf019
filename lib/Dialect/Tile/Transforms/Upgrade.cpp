#include "mla/Dialect/Tile/Transforms/Upgrade.h"

using namespace mlac;

void tile::upgradeLeadLayouts(GridOp grid) {
  ScheduleAttr schedule = getSchedule(grid);
  if (schedule.getLeadWaves() >= schedule.getWaves() || !grid.getOps<RoleOp>().empty())
    return;
  AttrTypeReplacer replacer;
  replacer.addReplacement([&](RankedTensorType type) -> Type {
    std::optional<Layout> layout = layoutOf(type);
    if (!layout || layout->waves.size() != llvm::Log2_32(schedule.getLeadWaves()))
      return type;
    layout->waves.resize(llvm::Log2_32(schedule.getWaves()));
    return withLayout(type, *layout);
  });
  replacer.recursivelyReplaceElementsIn(grid, /*replaceAttrs=*/false, /*replaceLocs=*/false,
                                        /*replaceTypes=*/true);
  grid.walk([](arith::ConstantOp constant) {
    if (auto elements = dyn_cast<DenseElementsAttr>(constant.getValue()))
      constant.setValueAttr(elements.reshape(cast<ShapedType>(constant.getType())));
  });
}
