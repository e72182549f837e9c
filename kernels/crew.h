// The CPU's helper threads, which last as long as the process.
//
// A window is some hundred loops of 5 to 50 µs, so a helper spins between them, and sleeps once none has come for
// a while. The caller never waits for one to wake: it takes back any part that has not been started.
#pragma once

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

namespace evrt {

class Crew {
 public:
  // Never destroyed, as its threads never end. A forked child has none of them, and starts afresh.
  static Crew& get() {
    static Crew* crew = (pthread_atfork(nullptr, nullptr, [] { crew = new Crew; }), new Crew);
    return *crew;
  }

  // Runs job(0) to job(parts - 1). Each part keeps its thread from call to call, and so its cache.
  template <class F> void share(int parts, const F& job) {
    if (parts < 2 || busy_.exchange(true)) {  // Another stream has the crew.
      for (int part = 0; part < parts; ++part) job(part);
      return;
    }
    job_ = &job, run_ = [](const void* job, int part) { (*(const F*)job)(part); };
    if (resting_) resting_ = false;
    hire(parts - 1);
    for (int part = 1; part < parts; ++part) helpers_[part - 1]->offer();
    run_(job_, 0);
    for (int part = 1; part < parts; ++part)
      if (helpers_[part - 1]->claim(kIdle)) run_(job_, part);
    for (int part = 1; part < parts; ++part)
      while (!spin([&] { return helpers_[part - 1]->state == kIdle; })) std::this_thread::yield();
    busy_ = false;
  }

  // Sends the helpers to sleep now, to free their cores for other threads.
  void rest() { resting_ = true; }

 private:
  enum State { kIdle, kOffered, kWorking };

  struct alignas(128) Helper {
    std::atomic<State> state{kIdle};
    std::atomic<bool> asleep{false};
    std::mutex mutex;
    std::condition_variable bell;

    void offer() {
      state = kOffered;
      if (!asleep.exchange(false)) return;
      mutex.lock(), mutex.unlock();
      bell.notify_one();
    }
    bool claim(State next) {
      State offered = kOffered;
      return state.compare_exchange_strong(offered, next);
    }
    void sleep() {
      std::unique_lock<std::mutex> lock(mutex);
      asleep = true;
      bell.wait(lock, [&] { return !asleep || state == kOffered; });
      asleep = false;
    }
  };

  // Whether `done` came true within about the time that waking a thread takes, a few times over.
  template <class F> static bool spin(F done) {
    if (done()) return true;
    const auto end = std::chrono::steady_clock::now() + std::chrono::microseconds(200);
    while (!done())
      if (std::chrono::steady_clock::now() > end) return false;
    return true;
  }

  void hire(size_t count) {
    while (helpers_.size() < count) {
      Helper* helper = helpers_.emplace_back(new Helper).get();
      try {
        std::thread(&Crew::serve, this, helper, (int)helpers_.size()).detach();
      } catch (const std::system_error&) {  // The caller will take back all that this helper is offered.
      }
    }
  }

  void serve(Helper* self, int part) {
    for (;;) {
      const bool called = spin([&] { return self->state == kOffered || resting_; });
      if (self->claim(kWorking))
        run_(job_, part), self->state = kIdle;
      else if (!called || resting_)
        self->sleep();
    }
  }

  std::atomic<bool> busy_{false};
  const void* job_;
  void (*run_)(const void*, int);
  std::vector<std::unique_ptr<Helper>> helpers_;
  alignas(128) std::atomic<bool> resting_{false};
};

}  // namespace evrt
