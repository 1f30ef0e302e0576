#include "idem/lock.hpp"

#include <sys/random.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <system_error>
#include <utility>

#include "backoff.hpp"
#include "call.hpp"
#include "lease_keeper.hpp"
#include "uuid.hpp"

namespace idem {
namespace {

// Making a std::random_device can take longer than the round trip, in a virtual machine.
std::string random_owner() {
  std::array<std::uint64_t, 2> bits{};
  if (getentropy(bits.data(), sizeof bits) != 0) {
    throw std::system_error{errno, std::generic_category(), "could not name a lock's owner"};
  }
  return detail::uuid_of(bits[0], bits[1]);
}

}  // namespace

class lock::holding {
 public:
  using clock = detail::lease_keeper::clock;

  holding(client &db, std::string name, std::int64_t fence, clock::time_point asked_at,
          const lock_options &options)
      : db_{db},
        name_{std::move(name)},
        fence_{fence},
        keeper_{db, options.lease, asked_at,
                [this](pqxx::transaction_base &tx) { return lock_renew(tx, name_, fence_); },
                options.on_lost} {}
  holding(const holding &) = delete;
  holding &operator=(const holding &) = delete;

  ~holding() {
    try {
      // Long enough to replace a dead connection, and short enough for a destructor.
      release(std::chrono::milliseconds{100});
    } catch (const std::exception &) {
      // The lease ends the lock.
    }
  }

  /// Null if the lock stays with another.
  static std::unique_ptr<holding> acquire(client &db, std::string name,
                                          const lock_options &options) {
    const std::string owner = random_owner();
    // Waiting in short turns shares the pool, notices a cancel, and keeps `asked_at` recent.
    const duration longest_turn =
        std::min<duration>(std::chrono::milliseconds{100}, options.lease / 4);
    const clock::time_point give_up_at = detail::time_after(options.wait);
    duration left = options.wait;
    while (!options.cancel.stop_requested()) {
      clock::time_point asked_at;
      const std::optional<std::int64_t> fence = db.transact(
          [&](pqxx::transaction_base &tx) {
            asked_at = clock::now();
            return lock_acquire(tx, name, owner, options.lease, std::min(left, longest_turn));
          },
          detail::bookkeeping);
      if (fence) {
        return std::make_unique<holding>(db, std::move(name), *fence, asked_at, options);
      }
      left = std::chrono::ceil<duration>(give_up_at - clock::now());
      if (left <= duration{}) {
        break;
      }
    }
    return nullptr;
  }

  bool release(std::optional<duration> retry_deadline) {
    keeper_.stop();
    if (released_) {
      return false;
    }
    transaction_options options = detail::bookkeeping;
    options.retry_deadline = retry_deadline;
    // A retry after a lost reply finds the lock released by the try before it.
    bool was_held = false;
    detail::reserve_pool::of(db_).transact(
        [&](pqxx::transaction_base &tx) { was_held |= lock_release(tx, name_, fence_); }, options);
    released_ = true;
    return was_held;
  }

  [[nodiscard]] const std::string &name() const { return name_; }
  [[nodiscard]] std::int64_t fence() const { return fence_; }
  [[nodiscard]] bool held() const { return keeper_.held(); }

 private:
  client &db_;
  const std::string name_;
  const std::int64_t fence_;
  std::atomic<bool> released_ = false;
  detail::lease_keeper keeper_;
};

lock::lock(std::unique_ptr<holding> acquired) : holding_{std::move(acquired)} {}

lock::lock(client &db, const std::string &name, const lock_options &options)
    : lock{holding::acquire(db, name, options)} {
  if (!holding_) {
    throw lock_busy{options.cancel.stop_requested()
                        ? "the wait for lock \"" + name + "\" was cancelled"
                        : "lock \"" + name + "\" is held by another owner"};
  }
}

std::optional<lock> lock::try_acquire(client &db, const std::string &name,
                                      const lock_options &options) {
  std::unique_ptr<holding> acquired = holding::acquire(db, name, options);
  return acquired ? std::optional{lock{std::move(acquired)}} : std::nullopt;
}

lock::lock(lock &&) noexcept = default;
lock &lock::operator=(lock &&) noexcept = default;
lock::~lock() = default;

const lock::holding &lock::acquisition() const {
  if (!holding_) {
    throw std::logic_error{"this lock was moved from"};
  }
  return *holding_;
}

std::int64_t lock::fence() const {
  return acquisition().fence();
}

bool lock::held() const {
  return holding_ && holding_->held();
}

void lock::check(pqxx::transaction_base &tx) const {
  lock_check(tx, acquisition().name(), fence());
}

bool lock::release() {
  return holding_ && holding_->release(std::nullopt);
}

std::optional<std::int64_t> lock_acquire(pqxx::transaction_base &tx, std::string_view name,
                                         std::string_view owner, duration lease, duration wait) {
  return detail::call_one(tx, "SELECT idem_lock_acquire($1, $2, $3, $4) AS fence",
                          {name, owner, lease, wait})
      .integer("fence");
}

bool lock_renew(pqxx::transaction_base &tx, std::string_view name, std::int64_t fence,
                std::optional<duration> lease) {
  return detail::call_one(tx, "SELECT idem_lock_renew($1, $2, $3) AS held", {name, fence, lease})
      .boolean("held")
      .value();
}

bool lock_release(pqxx::transaction_base &tx, std::string_view name, std::int64_t fence) {
  return detail::call_one(tx, "SELECT idem_lock_release($1, $2) AS held", {name, fence})
      .boolean("held")
      .value();
}

void lock_check(pqxx::transaction_base &tx, std::string_view name, std::int64_t fence) {
  detail::call(tx, "SELECT idem_lock_check($1, $2)", {name, fence});
}

}  // namespace idem
