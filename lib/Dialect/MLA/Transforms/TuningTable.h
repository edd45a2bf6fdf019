// Tuning tables: which schedule suits which kernel. docs/schedules.md gives the format.

#ifndef MLA_LIB_DIALECT_MLA_TRANSFORMS_TUNINGTABLE_H
#define MLA_LIB_DIALECT_MLA_TRANSFORMS_TUNINGTABLE_H

#include "mla/Dialect/Tile/IR/TileDialect.h"

#include "llvm/Support/JSON.h"

namespace mlac::mla {

class TuningTable {
public:
  /// Each of these reports what is wrong at `loc`.
  static FailureOr<TuningTable> builtIn(Location loc);
  static FailureOr<TuningTable> read(StringRef path, Location loc);

  /// Fills the open choices of `schedule` from every entry that matches `kernel`, earliest first.
  /// It passes over those that assume other choices than have been made.
  tile::ScheduleAttr complete(tile::ScheduleAttr schedule, const llvm::json::Object &kernel) const;

private:
  static FailureOr<TuningTable> parse(StringRef text, StringRef name, Location loc);

  struct Entry {
    llvm::json::Object match;
    tile::ScheduleAttr schedule, assumed;
  };
  std::vector<Entry> entries;
};

/// Tells score regions apart, by their ops alone. "none" if there is no region.
std::string digestScore(Region &score);

/// Parses choices such as "tile = 64, depth = 3". Null, with an error, if they are malformed.
tile::ScheduleAttr parseSchedule(StringRef choices, Location loc);

} // namespace mlac::mla

#endif
