#include "log.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include "text.hpp"

namespace idem::cli {
namespace {

void write_entry(spdlog::level::level_enum level, std::string_view message) {
  static spdlog::logger logger = [] {
    spdlog::logger made{"idem", std::make_shared<spdlog::sinks::stderr_sink_mt>()};
    made.set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %l: %v", spdlog::pattern_time_type::utc);
    return made;
  }();
  const auto line = printable(message);
  logger.log(level, spdlog::string_view_t{line});
}

}  // namespace

void log_info(std::string_view message) {
  write_entry(spdlog::level::info, message);
}
void log_warning(std::string_view message) {
  write_entry(spdlog::level::warn, message);
}
void log_error(std::string_view message) {
  write_entry(spdlog::level::err, message);
}

void sparing_log::warn(std::string_view message) {
  const auto now = std::chrono::steady_clock::now();
  if (now < quiet_until_) {
    ++left_out_;
    return;
  }
  std::string entry{message};
  if (left_out_ > 0) {
    entry += " (and " + std::to_string(left_out_) + " more failures since the last warning)";
  }
  log_warning(entry);
  left_out_ = 0;
  quiet_until_ = now + std::chrono::seconds{1};
}

}  // namespace idem::cli
