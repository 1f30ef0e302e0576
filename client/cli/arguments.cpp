#include "arguments.hpp"

#include <CLI/CLI.hpp>

namespace idem::cli {
namespace {

constexpr auto general_help =
    R"(The database is found as psql finds it: from -d, or from PGHOST, PGDATABASE and the like.

Exit codes:
  0  all is well
  1  something needs attention: see the help of each command
  2  a wrong argument or setting
  3  the database could not be reached, or refused)";

constexpr auto relay_help = R"(Sinks:
  http://, https://     a webhook, signed if IDEM_WEBHOOK_SECRET is set
  amqp://, amqps://     RabbitMQ: USER:PASSWORD@HOST:PORT/VHOST
  kafka://, kafkas://   Kafka: HOST:PORT,HOST:PORT, and /TOPIC to use one topic for all events
  postgresql://         a function in another database: needs --handler
  stdout:               a line of JSON for each event

Examples:
  idem relay -d shop --to https://billing.example.com/hooks --topic 'payment.*'
  idem relay -d shop --to 'amqps://relay:${MQ_PASSWORD}@mq.example.com' --set exchange=shop
  idem relay --config /etc/idem/relay.toml --check

An event is removed once it is delivered, to stdout: as well. SIGTERM finishes what is under way.)";

void add_relay(CLI::App &relay, relay_arguments &given) {
  auto *to = relay.add_option("--to", given.to, "Deliver to this sink")->type_name("URL");
  relay.add_option("-c,--config", given.config_file, "Read routes and origins from this TOML file")
      ->type_name("FILE")
      ->excludes(to);
  relay.add_option("--topic", given.topics, "Only these topics; * and ? are wildcards")
      ->type_name("GLOB")
      ->needs(to);
  relay.add_option("--handler", given.handler, "The function that a postgresql:// sink calls")
      ->type_name("NAME")
      ->needs(to);
  relay
      .add_option("--set", given.route_settings,
                  "Any setting of a route: timeout, lease, concurrency, ca_file, exchange, ...")
      ->type_name("NAME=VALUE")
      ->needs(to);
  relay.add_option("--origin", given.origins, "Settle half messages against this database")
      ->type_name("NAME=URL");
  relay.add_option("--metrics", given.metrics, "Serve /metrics and /healthz; HOST is 127.0.0.1")
      ->type_name("[HOST:]PORT");
  relay.add_option("--drain-timeout", given.drain_timeout, "How long SIGTERM may take [20s]")
      ->type_name("TIME");
  relay.add_flag("--check", given.check, "Check the settings, print the routes and exit");
  relay.footer(relay_help);
}

std::vector<CLI::Option *> add_event_filter(CLI::App &list, event_filter &filter) {
  return {list.add_flag("--dead", filter.dead, "Only dead events"),
          list.add_flag("--stuck", filter.stuck, "Only events that have failed, dead or not"),
          list.add_option("--topic", filter.topic, "Only these topics; * and ? are wildcards")
              ->type_name("GLOB"),
          list.add_option("--key", filter.key, "Only this key")->type_name("KEY"),
          list.add_option("--limit", filter.limit, "Show this many at most [50]")
              ->type_name("N")
              ->check(CLI::Range(1, 1'000'000).description(""))};
}

}  // namespace

std::optional<arguments> parse_arguments(int argc, const char *const *argv) {
  arguments given;
  const auto add_shared_options = [&](CLI::App &to, bool with_json) {
    to.add_option("-d,--dbname", given.database, "A database name, connection string or URL")
        ->type_name("DATABASE");
    if (with_json) {
      to.add_flag("--json", given.json, "Print JSON");
    }
  };
  std::vector<std::pair<CLI::App *, command>> commands;
  const auto add_command = [&](CLI::App &parent, command which, const char *name,
                               const char *summary) -> CLI::App & {
    auto *added = parent.add_subcommand(name, summary)->footer("");
    add_shared_options(*added, which != command::relay);
    commands.emplace_back(added, which);
    return *added;
  };

  CLI::App app{"Delivers pg_idem's events, and shows what is stuck.", "idem"};
  app.set_version_flag("--version", "idem " IDEM_VERSION);
  app.footer(general_help);
  app.require_subcommand(0, 1);
  add_shared_options(app, true);

  add_relay(add_command(app, command::relay, "relay", "Deliver events until stopped"), given.relay);
  add_command(app, command::status, "status", "Show the backlog, what is stuck, and what frees it")
      .footer("Exits with 1 on a dead event, an abandoned request, or an event past --max-age.")
      ->add_option("--max-age", given.max_age, "How long an event may wait [5min]")
      ->type_name("TIME");

  auto &events = add_command(app, command::list_events, "events", "List, retry or discard events");
  const auto filters = add_event_filter(events, given.events);
  add_event_filter(add_command(events, command::list_events, "list",
                               "List undelivered events, the dead and failing first (the default)"),
                   given.events);
  auto &retry = add_command(events, command::retry_events, "retry", "Deliver dead events again");
  retry.add_option("id", given.ids, "The events' ids")->type_name("");
  retry.add_option("--topic", given.events.topic, "All the dead events of these topics")
      ->type_name("GLOB");
  retry.add_flag("--force", given.force,
                 "Even past 7 days, when a consumer may no longer know a repeat");
  retry.footer("Exits with 1 if an id or the topic has no dead event.");
  auto &discard =
      add_command(events, command::discard_events, "discard", "Delete dead events, undelivered");
  discard.footer("This cannot be undone. Exits with 1 if an id is not that of a dead event.")
      ->add_option("id", given.ids, "The events' ids")
      ->type_name("")
      ->required();
  // Ignoring a filter would change more events than were meant.
  for (auto *filter : filters) {
    retry.excludes(filter);
    discard.excludes(filter);
  }

  add_command(app, command::audit, "audit", "Find unique indexes that soft deletion breaks")
      .footer("Prints each fault with the SQL that mends it, and exits with 1 if there is one.");

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success &request) {
    app.exit(request);
    return std::nullopt;
  } catch (const CLI::ParseError &error) {
    // The message repeats the arguments that it is about, and a URL may hold a password.
    const std::string message = error.what();
    throw usage_error{
        (message.find_first_of("/=") == std::string::npos
             ? message
             : "An argument is out of place: a URL must follow --to or -d, once, in quotes") +
        "; see --help"};
  }
  if (app.get_subcommands().empty()) {
    throw usage_error{"name a command: relay, status, events or audit; see --help"};
  }
  for (const auto &[parser, which] : commands) {
    if (parser->parsed()) {
      given.chosen = which;
    }
  }
  return given;
}

}  // namespace idem::cli
