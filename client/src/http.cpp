#include "idem/http.hpp"

#include <algorithm>
#include <exception>
#include <stdexcept>
#include <utility>
#include <variant>

#include "http_fields.hpp"
#include "http_storage.hpp"
#include "steps_attempt.hpp"

namespace idem::http {
namespace {

constexpr std::size_t max_target_bytes = std::size_t{64} << 10;

/// No detail repeats what the client sent, so none needs escaping.
response problem(int status, const std::string &title, const std::string &detail,
                 const options &settings) {
  const std::string type = settings.documentation.empty() ? "about:blank" : settings.documentation;
  return {.status = status,
          .headers = {{"Content-Type", "application/problem+json"}, {"Content-Language", "en"}},
          .body = R"({"type":")" + type + R"(","status":)" + std::to_string(status) +
                  R"(,"title":")" + title + R"(","detail":")" + detail + "\"}"};
}

response still_running(const in_progress &held, const options &settings) {
  response conflict =
      problem(409, "Conflict",
              "A request with this Idempotency-Key is still being processed. Send it again later.",
              settings);
  // A lease says when a dead holder can be replaced. A live one is usually done much sooner.
  using std::chrono::seconds;
  const seconds pause =
      std::clamp(std::chrono::ceil<seconds>(held.retry_after), seconds{1}, seconds{5});
  conflict.headers.emplace_back("Retry-After", std::to_string(pause.count()));
  return conflict;
}

void check_usage(const request &received, const options &settings) {
  if (received.caller.empty() || received.method.empty() || received.target.empty()) {
    throw std::invalid_argument{
        "an http::request needs its caller, method and target; without the authenticated caller, "
        "one user could be replayed another's response"};
  }
  if (settings.max_body > body_limit) {
    throw std::invalid_argument{"max_body is above http::body_limit"};
  }
  if (std::any_of(settings.documentation.begin(), settings.documentation.end(),
                  [](char c) { return c <= ' ' || c > '~' || c == '"' || c == '\\'; })) {
    throw std::invalid_argument{"documentation is not a URL: " + settings.documentation};
  }
}

/// The request's key, or else the response that refuses it.
std::variant<std::string, response> admit(const request &received, const options &settings) {
  const std::vector<std::string_view> values = values_of(received.headers, "idempotency-key");
  if (values.empty()) {
    return problem(400, "Bad Request",
                   "This operation needs an Idempotency-Key header, such as a new UUID.", settings);
  }
  std::string key = parse_key(values.front());
  if (values.size() > 1 || key.empty() || key.size() > max_key_bytes) {
    return problem(400, "Bad Request",
                   "Send one Idempotency-Key: a quoted string of 1 to " +
                       std::to_string(max_key_bytes) + " printable ASCII characters.",
                   settings);
  }
  if (received.body.size() > settings.max_body) {
    return problem(413, "Content Too Large",
                   "The body can have up to " + std::to_string(settings.max_body) + " bytes.",
                   settings);
  }
  if (received.method.size() + received.target.size() > max_target_bytes) {
    return problem(414, "URI Too Long",
                   "The target can have up to " + std::to_string(max_target_bytes) + " bytes.",
                   settings);
  }
  return key;
}

/// Stored, such a response would meet every retry that it asks for.
bool invites_retry(int status) {
  return status >= 500 || status == 408 || status == 425 || status == 429;
}

/// Runs a handler under `run`, which takes work as client::run does, and gives what to send.
class exchange {
 public:
  template <class Handler, class Run>
  std::optional<response> answer(const Handler &handle, Run run) {
    const auto work = [&](auto &argument) {
      began_ = true;
      fresh_ = handle(argument);
      if (invites_retry(fresh_.status)) {
        throw not_to_be_stored{};
      }
      return to_stored(fresh_);
    };
    try {
      std::optional<reply> stored = run(work);
      if (!stored) {
        return std::nullopt;
      }
      return stored->replayed ? from_stored(std::move(*stored)) : std::move(fresh_);
    } catch (const not_to_be_stored &) {
      return std::move(fresh_);
    }
  }

  /// Whether it was the claim that failed, on a value that jsonb cannot take or that is too much.
  [[nodiscard]] bool refused_json(const std::exception &failure) const {
    const std::string code = sqlstate(failure);
    return !began_ && (code.starts_with("22") || code.starts_with("54"));
  }

 private:
  struct not_to_be_stored : std::exception {};

  bool began_ = false;
  response fresh_;
};

/// `run(asked, work)` is client::run or client::run_steps.
template <class Handler, class Run>
response claim_and_answer(const request &received, idem::request asked, const Handler &handle,
                          Run run) {
  exchange current;
  const auto answer = [&] {
    return current.answer(handle, [&](const auto &work) { return run(asked, work); }).value();
  };
  if (declares_json(received.headers) && (asked.request = fingerprint_of_json(received))) {
    try {
      return answer();
    } catch (const pqxx::sql_error &failure) {
      if (!current.refused_json(failure)) {
        throw;
      }
    }
  }
  asked.request = fingerprint_of_bytes(received);
  return answer();
}

/// Carries a handler's own refusal, which is about another key, past the mapping to statuses.
struct from_handler : std::exception, std::nested_exception {};

template <class Handler, class Run>
response serve(const request &received, const Handler &handle, const options &settings, Run run) {
  check_usage(received, settings);
  std::variant<std::string, response> admitted = admit(received, settings);
  if (auto *refusal = std::get_if<response>(&admitted)) {
    return std::move(*refusal);
  }
  const idem::request asked{.scope = std::string{scope_prefix}.append(received.caller),
                            .key = std::get<std::string>(std::move(admitted)),
                            .ttl = settings.ttl,
                            .lease = settings.lease,
                            .wait = settings.wait};
  const auto handle_apart = [&](auto &argument) {
    try {
      return handle(argument);
    } catch (const error &) {
      throw from_handler{};
    }
  };
  try {
    return claim_and_answer(received, asked, handle_apart, run);
  } catch (const from_handler &refusal) {
    refusal.rethrow_nested();
  } catch (const in_progress &held) {
    return still_running(held, settings);
  } catch (const detail::taken_over &lost) {
    if (lost.scope != asked.scope || lost.key != asked.key) {
      throw;
    }
    // A retry took over from this attempt while it stalled.
    return still_running(in_progress{"", {}}, settings);
  } catch (const mismatch &) {
    return problem(422, "Unprocessable Content",
                   "This Idempotency-Key was already used with another method, target or body.",
                   settings);
  }
}

}  // namespace

response run(client &db, const request &received, const handler &handle, const options &settings) {
  return serve(received, handle, settings, [&](const idem::request &asked, const auto &work) {
    return db.run(asked, work, {.isolation = settings.isolation});
  });
}

response run_steps(client &db, const request &received, const steps_handler &handle,
                   const options &settings, std::string input) {
  const steps_options stepping{.input = std::move(input), .isolation = settings.isolation};
  return serve(received, handle, settings, [&](const idem::request &asked, const auto &work) {
    return db.run_steps(asked, work, stepping);
  });
}

std::optional<response> finish_abandoned(client &db, const abandoned_request &abandoned,
                                         const steps_handler &handle, const options &settings) {
  return exchange{}.answer(handle, [&](const auto &work) {
    return db.finish_abandoned(abandoned.scope, abandoned.key, work, settings.isolation);
  });
}

}  // namespace idem::http
