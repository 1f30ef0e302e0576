#include "sinks/url.hpp"

#include <curl/curl.h>
#include <fmt/core.h>

#include <memory>

#include "text.hpp"

namespace idem::cli {

url::url(const std::string &address, const settings &route) {
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parsed{curl_url(), curl_url_cleanup};
  const auto reject = [&](const char *cause) {
    route.reject("to", fmt::format("invalid URL ({}); write it as SCHEME://USER:PASSWORD@HOST:PORT/"
                                   "PATH, and any of @/:?# in the password as a percent escape",
                                   lower_case(cause)));
  };
  const auto status =
      curl_url_set(parsed.get(), CURLUPART_URL, address.c_str(), CURLU_NON_SUPPORT_SCHEME);
  if (status != CURLUE_OK) {
    reject(curl_url_strerror(status));
  }
  const auto part = [&](CURLUPart which, unsigned flags) -> std::optional<std::string> {
    char *value = nullptr;
    if (curl_url_get(parsed.get(), which, &value, flags) == CURLUE_URLDECODE) {
      reject("a control character");
    }
    const std::unique_ptr<char, decltype(&curl_free)> owned{value, curl_free};
    return value != nullptr ? std::optional<std::string>{value} : std::nullopt;
  };
  scheme = part(CURLUPART_SCHEME, 0).value_or("");
  user = part(CURLUPART_USER, CURLU_URLDECODE);
  password = part(CURLUPART_PASSWORD, CURLU_URLDECODE);
  host = part(CURLUPART_HOST, 0).value_or("");
  port = part(CURLUPART_PORT, 0);
  path = part(CURLUPART_PATH, CURLU_URLDECODE).value_or("/").substr(1);
  has_query = part(CURLUPART_QUERY, 0) || part(CURLUPART_FRAGMENT, 0);
  // curl would take the "hook" of http:///hook, or of http:/hook, for the host.
  const auto slashes = address.substr(scheme.size() + 1, 3);
  if (host.empty() || !slashes.starts_with("//") || slashes == "///") {
    reject("no host");
  }
  // A bare /, ? or # in a password ends the authority early, and makes a host of what came before.
  const auto rest = std::string_view{address}.substr(scheme.size() + 3);
  const auto end = rest.find_first_of("/?#");
  if (rest.find('@', end) != std::string_view::npos &&
      (user || port || rest.substr(0, end).ends_with(':'))) {
    reject("an @ after the host must be %40");
  }
}

std::string url::host_and_port() const {
  return port ? host + ':' + *port : host;
}

std::string url::origin() const {
  return scheme + "://" + host_and_port();
}

}  // namespace idem::cli
