// What test/scripts/cluster provides, scratch files, and waiting.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

namespace idem::test {

/// A variable that test/scripts/cluster sets. Throws outside it, so no test meets a real server.
[[nodiscard]] std::string cluster_variable(const char *name);

/// A size or a seed that an environment variable can change.
[[nodiscard]] std::int64_t setting(const char *variable, std::int64_t otherwise);

/// A name that no other test has: `prefix`, this process's id and a counter.
[[nodiscard]] std::string unique_name(std::string_view prefix);

/// A new path in the scratch directory, which is removed with the cluster.
[[nodiscard]] std::filesystem::path scratch_path(std::string_view prefix);
std::filesystem::path write_scratch_file(std::string_view prefix, std::string_view content);
[[nodiscard]] std::string read_file(const std::filesystem::path &path);

/// A loopback port that nothing listens on.
[[nodiscard]] int free_port();
[[nodiscard]] bool is_listening(int port);

/// Polls until `condition` holds, or throws, naming `what`. The limit only bounds a failing test.
void wait_until(std::string_view what, const std::function<bool()> &condition,
                std::chrono::seconds limit = std::chrono::seconds{60});

/// Runs `body(0)` to `body(count - 1)`, each in a thread, and throws the first exception.
void in_parallel(int count, const std::function<void(int)> &body);

}  // namespace idem::test
