// Webhooks: one POST an event, many at once over libcurl's multi interface.

#include <curl/curl.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <ctime>
#include <list>
#include <set>

#include "errors.hpp"
#include "sinks/headers.hpp"
#include "sinks/kinds.hpp"
#include "sinks/url.hpp"
#include "sinks/webhook_signature.hpp"
#include "text.hpp"

namespace idem::cli {
namespace {

// Past any server's limit, and short of the one at which curl fails as if it had no connection.
constexpr std::size_t largest_headers = 256 << 10;

struct http_options {
  std::string address;
  webhook_signer signer;
  std::map<std::string, std::string> headers;
  std::set<std::string> reserved_headers;  // in lower case: what an event may not set
  std::optional<std::string> ca_file;
  std::chrono::milliseconds timeout;
  std::size_t concurrency;
};

bool fits_name(unsigned char byte) {
  return std::isalnum(byte) != 0 ||
         std::string_view{"!#$%&'*+-.^_`|~"}.find(static_cast<char>(byte)) != std::string::npos;
}
bool fits_value(unsigned char byte) {
  return byte >= ' ' && byte != 0x7f;
}
bool fits_key(unsigned char byte) {
  return byte > ' ' && byte < 0x7f && byte != '%';
}

std::string percent_escaped(std::string_view text, bool (*fits)(unsigned char)) {
  if (std::ranges::all_of(text, fits)) {
    return std::string{text};
  }
  std::string escaped;
  for (const char letter : text) {
    if (const auto byte = static_cast<unsigned char>(letter); fits(byte)) {
      escaped += letter;
    } else {
      escaped += fmt::format("%{:02X}", byte);
    }
  }
  return escaped;
}

outcome outcome_of_status(long status) {
  switch (status) {
    case 410:
      return outcome::permanent;
    case 408:
    case 429:
    case 502:
    case 503:
    case 504:
      return outcome::deferred;
    default:
      return outcome::rejected;
  }
}

/// One request at a time, on a handle that is used again.
class http_transfer {
 public:
  explicit http_transfer(const http_options &options) : options_{options} {
    CURL *easy = handle();
    curl_easy_setopt(easy, CURLOPT_URL, options.address.c_str());
    curl_easy_setopt(easy, CURLOPT_USERAGENT, "idem-relay");
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, static_cast<long>(options.timeout.count()));
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, error_.data());
    curl_easy_setopt(easy, CURLOPT_PRIVATE, this);
    // The reply's body is dropped unread: it may repeat the URL or a header, secrets included.
    curl_easy_setopt(
        easy, CURLOPT_WRITEFUNCTION,
        +[](char *, std::size_t size, std::size_t count, void *) { return size * count; });
    if (options.ca_file) {
      curl_easy_setopt(easy, CURLOPT_CAINFO, options.ca_file->c_str());
      curl_easy_setopt(easy, CURLOPT_CAPATH, nullptr);
    }
  }

  [[nodiscard]] CURL *handle() const { return easy_.get(); }
  [[nodiscard]] const event &subject() const { return *subject_; }

  void prepare(const event &next) {
    subject_ = &next;
    error_[0] = '\0';
    set_headers(next);
    curl_easy_setopt(handle(), CURLOPT_POSTFIELDSIZE, static_cast<long>(next.payload.size()));
    curl_easy_setopt(handle(), CURLOPT_POSTFIELDS, next.payload.data());
  }

  [[nodiscard]] verdict judge(CURLcode result) const {
    long status = 0;
    curl_easy_getinfo(handle(), CURLINFO_RESPONSE_CODE, &status);
    if (status / 100 == 2) {
      return {};
    }
    if (status < 200) {
      long bytes_sent = 0;
      curl_easy_getinfo(handle(), CURLINFO_REQUEST_SIZE, &bytes_sent);
      return {bytes_sent == 0 ? outcome::unreachable : outcome::deferred,
              error_[0] != '\0' ? error_.data() : curl_easy_strerror(result)};
    }
    verdict refusal{
        outcome_of_status(status),
        fmt::format("HTTP {}{}", status, status / 100 == 3 ? ": redirects are not followed" : "")};
    curl_off_t seconds = 0;
    curl_easy_getinfo(handle(), CURLINFO_RETRY_AFTER, &seconds);
    if (seconds > 0) {
      refusal.retry_after =
          std::min<std::chrono::seconds>(std::chrono::seconds{seconds}, std::chrono::hours{24});
    }
    return refusal;
  }

 private:
  void set_headers(const event &next) {
    lines_.reset();
    append_line("Expect:");  // or curl waits a round trip before a large body
    const event_headers headers{next};
    const auto timestamp = std::to_string(std::time(nullptr));
    add("Content-Type", headers.content_type(next));
    add("Idempotency-Key", next.id);
    add("webhook-id", next.id);
    add("webhook-timestamp", timestamp);
    if (const auto signature = options_.signer.sign(next.id, timestamp, next.payload);
        !signature.empty()) {
      add("webhook-signature", signature);
    }
    add("idem-topic", next.topic);
    if (next.key) {
      add("idem-key", percent_escaped(*next.key, fits_key));
    }
    for (const auto &[name, value] : options_.headers) {
      add(name, value);
    }
    for (const auto &[name, value] : headers.own) {
      if (!options_.reserved_headers.contains(lower_case(name))) {
        add(percent_escaped(name, fits_name), value);
      }
    }
    curl_easy_setopt(handle(), CURLOPT_HTTPHEADER, lines_.get());
  }

  void add(std::string name, std::string_view value) {
    // "name;" is curl's way to send an empty value.
    const bool blank = value.find_first_not_of(' ') == std::string_view::npos;
    append_line(blank ? name.append(";")
                      : name.append(": ").append(percent_escaped(value, fits_value)));
  }

  void append_line(const std::string &line) {
    curl_slist *head = curl_slist_append(lines_.get(), line.c_str());
    if (head == nullptr) {
      throw std::bad_alloc{};
    }
    if (!lines_) {
      lines_.reset(head);
    }
  }

  const http_options &options_;
  const event *subject_ = nullptr;
  std::array<char, CURL_ERROR_SIZE> error_{};
  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> lines_{nullptr, curl_slist_free_all};
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> easy_{curl_easy_init(), curl_easy_cleanup};
};

class http_sink final : public sink {
 public:
  http_sink(http_options options, reporter &results)
      : options_{std::move(options)}, results_{results} {
    curl_multi_setopt(multi_.get(), CURLMOPT_MAXCONNECTS, static_cast<long>(options_.concurrency));
  }

  void send(std::span<const event *const> events) override {
    for (const event *next : events) {
      if (next->headers.value_or("").size() > largest_headers) {
        results_.report(*next, {outcome::permanent, "the headers are too large for HTTP"});
        continue;
      }
      if (idle_.empty()) {
        idle_.push_back(&transfers_.emplace_back(options_));
      }
      idle_.back()->prepare(*next);
      check(curl_multi_add_handle(multi_.get(), idle_.back()->handle()));
      idle_.pop_back();
    }
  }

  void wait(const doorbell &bell, std::chrono::milliseconds timeout) override {
    curl_waitfd ring{.fd = bell.read_end(), .events = CURL_WAIT_POLLIN, .revents = 0};
    check(curl_multi_poll(multi_.get(), &ring, 1, static_cast<int>(timeout.count()), nullptr));
    int remaining = 0;
    check(curl_multi_perform(multi_.get(), &remaining));
    while (const CURLMsg *done = curl_multi_info_read(multi_.get(), &remaining)) {
      http_transfer *transfer = nullptr;
      curl_easy_getinfo(done->easy_handle, CURLINFO_PRIVATE, &transfer);
      results_.report(transfer->subject(), transfer->judge(done->data.result));
      check(curl_multi_remove_handle(multi_.get(), transfer->handle()));
      idle_.push_back(transfer);
    }
  }

 private:
  static void check(CURLMcode status) {
    if (status != CURLM_OK) {
      throw std::runtime_error{curl_multi_strerror(status)};
    }
  }

  http_options options_;
  reporter &results_;
  std::unique_ptr<CURLM, decltype(&curl_multi_cleanup)> multi_{curl_multi_init(),
                                                               curl_multi_cleanup};
  std::list<http_transfer> transfers_;
  std::vector<http_transfer *> idle_;
};

webhook_signer read_signer(settings &route) {
  const auto secrets = route.list("secret");
  try {
    return webhook_signer{secrets};
  } catch (const usage_error &error) {
    route.reject("secret", error.what());
  }
}

}  // namespace

destination plan_http(const std::string &address, settings &route,
                      std::chrono::milliseconds timeout) {
  curl_global_init(CURL_GLOBAL_DEFAULT);
  const url parts{address, route};
  http_options options{
      .address = address,
      .signer = read_signer(route),
      .headers = route.table("headers"),
      .reserved_headers = {"connection", "content-length", "content-type", "expect", "host",
                           "idempotency-key", "te", "trailer", "transfer-encoding", "upgrade",
                           "webhook-id", "webhook-signature", "webhook-timestamp"},
      .ca_file = route.file("ca_file"),
      .timeout = timeout,
      .concurrency = route.count("concurrency", 32, most_concurrency)};
  for (const auto &[name, value] : options.headers) {
    if (name.empty() || !std::all_of(name.begin(), name.end(), fits_name) ||
        !std::all_of(value.begin(), value.end(), fits_value)) {
      route.reject("headers." + name, "not a valid HTTP header; look for a space or a line break");
    }
    if (!options.reserved_headers.insert(lower_case(name)).second) {
      route.reject("headers." + name, "the relay sets this header itself");
    }
  }
  if (parts.user) {
    options.reserved_headers.insert("authorization");
  }
  return {
      .description = parts.origin(),
      .connect =
          [options](reporter &results) { return std::make_unique<http_sink>(options, results); },
      .batch_size = 200,
      .concurrency = options.concurrency};
}

}  // namespace idem::cli
