// Connected components of an image, by a union-find that threads can share.
#pragma once

#include "platform.h"

namespace evrt {

EVRT_FN int find_root(const volatile int32_t* parent, int i) {
  for (int next; (next = parent[i]) != i;) i = next;
  return i;
}

// The lower root always wins, so the result does not depend on the order of the joins.
EVRT_FN void unite(int32_t* parent, int a, int b) {
  while ((a = find_root(parent, a)) != (b = find_root(parent, b))) {
    const int high = greater(a, b), low = lesser(a, b);
    a = atomic_min(parent + high, low), b = low;
    if (a == high) return;
  }
}

// Sets root[i] to the lowest index in pixel i's component, or to -1 where `member(i)` is false. Two members that
// share a side are connected if `joined(i, j)`.
template <class Member, class Joined>
void find_components(void* queue, int width, int height, int32_t* root, Member member, Joined joined) {
  for_each(queue, width * height, EVRT_LAMBDA(int i) { root[i] = member(i) ? i : -1; });
  scatter(queue, width * height, EVRT_LAMBDA(int i) {
    if (root[i] < 0) return;
    if (i % width && root[i - 1] >= 0 && joined(i, i - 1)) unite(root, i, i - 1);
    if (i >= width && root[i - width] >= 0 && joined(i, i - width)) unite(root, i, i - width);
  });
  scatter(queue, width * height, EVRT_LAMBDA(int i) {
    if (root[i] >= 0) root[i] = find_root(root, i);
  });
}

}  // namespace evrt
