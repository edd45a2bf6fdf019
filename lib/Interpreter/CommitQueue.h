#ifndef MLA_LIB_INTERPRETER_COMMITQUEUE_H
#define MLA_LIB_INTERPRETER_COMMITQUEUE_H

#include <cstddef>
#include <deque>
#include <utility>

namespace mlac::eval {

/// The asynchronous copies or products that are in flight, in their groups.
template <typename Item>
class CommitQueue {
public:
  void start(Item item) { items.emplace_back(closed, std::move(item)); }
  void commit() { ++closed; }

  /// Finishes the items of all closed groups but the `pending` newest, oldest first.
  template <typename Finish>
  void wait(size_t pending, Finish finish) {
    for (; !items.empty() && items.front().first + pending < closed; items.pop_front())
      finish(items.front().second);
  }

  /// The newest item, if its group is still open.
  const Item *findUncommitted() const {
    return !items.empty() && items.back().first == closed ? &items.back().second : nullptr;
  }

private:
  std::deque<std::pair<size_t, Item>> items;
  size_t closed = 0;
};

} // namespace mlac::eval

#endif
