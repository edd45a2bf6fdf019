#ifndef MLA_LIB_INTERPRETER_COPYQUEUE_H
#define MLA_LIB_INTERPRETER_COPYQUEUE_H

#include <cstddef>
#include <deque>
#include <utility>

namespace mlac::eval {

/// The asynchronous copies that are in flight, in their groups.
template <typename Copy>
class CopyQueue {
public:
  void start(Copy copy) { copies.emplace_back(closed, std::move(copy)); }
  void commit() { ++closed; }

  /// Lands the copies of all closed groups but the `pending` newest, oldest first.
  template <typename Land>
  void wait(size_t pending, Land land) {
    for (; !copies.empty() && copies.front().first + pending < closed; copies.pop_front())
      land(copies.front().second);
  }

private:
  std::deque<std::pair<size_t, Copy>> copies;
  size_t closed = 0;
};

} // namespace mlac::eval

#endif
