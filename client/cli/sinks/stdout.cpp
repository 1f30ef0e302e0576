// One line of JSON an event, on standard output.

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <mutex>
#include <system_error>

#include "sinks/kinds.hpp"

namespace idem::cli {
namespace {

/// Writes JSON in pieces. A JSON library would first build each line whole, at up to six times the
/// size of its payload.
class stdout_sink final : public sink {
 public:
  explicit stdout_sink(reporter &results) : results_{results} {}

  void send(std::span<const event *const> events) override {
    static std::mutex output;  // several routes may share it
    const std::scoped_lock lock{output};
    for (const event *next : events) {
      put_line(*next);
    }
    flush();
    for (const event *written : events) {
      results_.report(*written, {});
    }
  }

 private:
  static constexpr std::size_t piece_size = 64 << 10;
  static constexpr std::string_view hex_digits = "0123456789abcdef";

  void put_line(const event &next) {
    put_text(R"({"id":)", next.id);
    put_text(R"(,"topic":)", next.topic);
    put_text(R"(,"key":)", next.key);
    put_text(R"(,"payload":)", next.binary ? std::nullopt : std::optional{next.payload});
    put(R"(,"payload_bytes":)");
    if (next.binary) {
      put_bytes(next.payload);
    } else {
      put("null");
    }
    put(R"(,"headers":)");
    put(next.headers.value_or("null"));
    put(R"(,"attempt":)");
    put(std::to_string(next.attempt));
    put(R"(,"receipt":)");
    put(std::to_string(next.receipt));
    put("}\n");
  }

  void put_text(std::string_view label, std::optional<std::string_view> text) {
    put(label);
    if (!text) {
      put("null");
      return;
    }
    buffer_ += '"';
    for (auto rest = *text;;) {
      const auto *special = std::find_if(rest.begin(), rest.end(), [](unsigned char byte) {
        return byte < ' ' || byte == '"' || byte == '\\';
      });
      put({rest.begin(), special});
      if (special == rest.end()) {
        break;
      }
      if (*special < ' ') {
        buffer_ += "\\u00";
        put_hex(*special);
      } else {
        buffer_ += '\\';
        buffer_ += *special;
      }
      rest = {special + 1, rest.end()};
    }
    buffer_ += '"';
  }

  /// As PostgreSQL's to_json writes a bytea.
  void put_bytes(std::string_view bytes) {
    put(R"("\\x)");
    for (const char byte : bytes) {
      put_hex(byte);
    }
    put("\"");
  }

  void put_hex(unsigned char byte) {
    buffer_ += hex_digits[byte >> 4U];
    put(hex_digits.substr(byte & 0xfU, 1));
  }

  void put(std::string_view text) {
    if (buffer_.size() + text.size() > piece_size) {
      flush();
      write_fully(text);
    } else {
      buffer_ += text;
    }
  }

  void flush() {
    write_fully(buffer_);
    buffer_.clear();
  }

  static void write_fully(std::string_view bytes) {
    while (!bytes.empty()) {
      const auto written = write(STDOUT_FILENO, bytes.data(), bytes.size());
      if (written >= 0) {
        bytes.remove_prefix(written);
      } else if (errno == EAGAIN) {  // whoever shares the pipe made it non-blocking
        pollfd output{.fd = STDOUT_FILENO, .events = POLLOUT, .revents = 0};
        poll(&output, 1, -1);
      } else if (errno != EINTR) {
        throw sink_closed{"could not write to standard output: " +
                          std::generic_category().message(errno)};
      }
    }
  }

  reporter &results_;
  std::string buffer_;
};

}  // namespace

destination plan_stdout(const std::string &address, settings &route,
                        std::chrono::milliseconds /*timeout*/) {
  if (address.size() > std::string_view{"stdout:"}.size()) {
    route.reject("to", "nothing may follow stdout:; to write a file, redirect the output");
  }
  return {.description = "stdout:",
          .connect = [](reporter &results) { return std::make_unique<stdout_sink>(results); },
          .batch_size = 1000};
}

}  // namespace idem::cli
