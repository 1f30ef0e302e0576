// A full disk: one table or index moves to a tmpfs that is then filled.
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fstream>

#include "torture/faults.hpp"

namespace idem::test::torture {
namespace {

bool has_own_mounts = false;

#ifdef __linux__

bool mount_small_disk(const std::filesystem::path &place, std::int64_t bytes) {
  struct stat owner {};
  if (!has_own_mounts || stat(place.parent_path().c_str(), &owner) != 0) {
    return false;
  }
  std::filesystem::create_directory(place);
  const std::string options =
      "mode=700,size=" + std::to_string(bytes) + ",uid=" + std::to_string(owner.st_uid);
  return mount("tmpfs", place.c_str(), "tmpfs", 0, options.c_str()) == 0;
}

void unmount(const std::filesystem::path &place) {
  umount2(place.c_str(), MNT_DETACH);
}

#else

bool mount_small_disk(const std::filesystem::path & /*place*/, std::int64_t /*bytes*/) {
  return false;
}

void unmount(const std::filesystem::path & /*place*/) {}

#endif

/// For a statement whose exclusive lock may lose a deadlock.
void insist(session &db, const std::string &sql) {
  wait_until(sql, [&] { return db.sqlstate(sql) == "00000"; });
}

void write_until_full(const std::filesystem::path &path) {
  const std::string block(1 << 16, 'x');
  for (std::ofstream file{path}; file << block << std::flush;) {
  }
}

}  // namespace

void isolate_mounts() {
#ifdef __linux__
  has_own_mounts =
      unshare(CLONE_NEWNS) == 0 && mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0;
#endif
}

bool fill_disk(stage &system, dice &random) {
  // Each fails a write at another point: before the row, or between the row and an index entry.
  constexpr std::array relations{"idem.record", "idem.record_pkey", "idem.record_expires_at_idx",
                                 "idem.event", "idem.event_pkey"};
  constexpr std::int64_t room_to_grow = 32 << 20;
  const std::string relation = relations.at(random.below(relations.size()));
  session db{system.direct()};
  const std::filesystem::path disk = scratch_path("disk");
  if (!mount_small_disk(
          disk, db.number("SELECT pg_total_relation_size($1)", {relation}) + room_to_grow)) {
    return false;
  }
  db.exec("CREATE TABLESPACE small LOCATION '" + disk.string() + "'");
  // Free space would last for ever, and so would what a vacuum gains on slow traffic.
  const std::string table = relation.starts_with("idem.event") ? "idem.event" : "idem.record";
  insist(db, "ALTER TABLE " + table + " SET (autovacuum_enabled = off)");
  insist(db, "VACUUM FULL idem.event");
  // ALTER TABLE also takes an index.
  insist(db, "ALTER TABLE " + relation + " SET TABLESPACE small");
  const std::int64_t failures_before = system.writes_refused;
  write_until_full(disk / "ballast");
  wait_until("writes fail for want of space",
             [&] { return system.writes_refused >= failures_before + 5; });
  std::filesystem::remove(disk / "ballast");
  insist(db, "ALTER TABLE " + relation + " SET TABLESPACE pg_default");
  insist(db, "ALTER TABLE " + table + " RESET (autovacuum_enabled)");
  db.exec("DROP TABLESPACE small");
  // No later recovery may need the tablespace.
  db.exec("CHECKPOINT");
  unmount(disk);
  return true;
}

}  // namespace idem::test::torture
