#include "bench/redis.hpp"

#include <hiredis/hiredis.h>

#include <filesystem>
#include <stdexcept>
#include <vector>

#include "support/environment.hpp"

namespace idem::bench {
namespace {

/// The password keeps the machine's other users out.
test::command redis_command(int port, const test::command &options) {
  const std::filesystem::path directory = test::scratch_path("redis");
  std::filesystem::create_directory(directory);
  const std::string config = "bind 127.0.0.1\nport " + std::to_string(port) +
                             "\nsave \"\"\ndir \"" + directory.string() + "\"\nrequirepass " +
                             test::cluster_variable("PGPASSWORD") + '\n';
  test::command words{"redis-server", test::write_scratch_file("redis_config", config)};
  words.insert(words.end(), options.begin(), options.end());
  return words;
}

}  // namespace

redis_server::redis_server(const test::command &options)
    : port_{test::free_port()}, process_{redis_command(port_, options)} {
  test::wait_until_listening(process_, port_);
}

redis_connection::redis_connection(const redis_server &server)
    : context_{redisConnect("127.0.0.1", server.port()), redisFree} {
  if (!context_ || context_->err != 0) {
    throw std::runtime_error{"cannot connect to Redis"};
  }
  call({"AUTH", test::cluster_variable("PGPASSWORD")});
}

std::optional<std::string> redis_connection::call(std::initializer_list<std::string_view> words) {
  std::vector<const char *> starts;
  std::vector<std::size_t> sizes;
  starts.reserve(words.size());
  sizes.reserve(words.size());
  for (const std::string_view word : words) {
    starts.push_back(word.data());
    sizes.push_back(word.size());
  }
  const std::unique_ptr<redisReply, void (*)(void *)> reply{
      static_cast<redisReply *>(redisCommandArgv(context_.get(), static_cast<int>(words.size()),
                                                 starts.data(), sizes.data())),
      freeReplyObject};
  if (!reply || reply->type == REDIS_REPLY_ERROR) {
    throw std::runtime_error{std::string{"Redis: "} + (reply ? reply->str : context_->errstr)};
  }
  if (reply->type == REDIS_REPLY_NIL) {
    return std::nullopt;
  }
  return reply->type == REDIS_REPLY_INTEGER ? std::to_string(reply->integer)
                                            : std::string(reply->str, reply->len);
}

}  // namespace idem::bench
