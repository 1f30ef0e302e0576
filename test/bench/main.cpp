#include <getopt.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <stdexcept>
#include <string>
#include <vector>

#include "bench/bench.hpp"
#include "bench/report.hpp"

namespace idem::bench {
namespace {

struct invocation {
  pace chosen;
  std::string chart_path;
  std::string setup_path;
  std::vector<row> rows;
  bool help = false;
};

void print_usage() {
  std::cout << "usage: make bench BENCH='[--seconds=0.5] [--rounds=7] [--chart=FILE.svg]"
               " [--setup=FILE.sql] [ROW...]'\n"
               "\nThe setup file runs first in each row's database.\n"
               "\nRows; those with * run only when named:\n";
  for (const row &each : row::all()) {
    std::cout << (each.when == row::runs::by_default ? "  " : "* ") << std::left << std::setw(22)
              << each.name << each.description << '\n';
  }
}

invocation parse_arguments(int argc, char **argv) {
  constexpr std::array<option, 6> options{{{"seconds", required_argument, nullptr, 's'},
                                           {"rounds", required_argument, nullptr, 'r'},
                                           {"chart", required_argument, nullptr, 'c'},
                                           {"setup", required_argument, nullptr, 'u'},
                                           {"help", no_argument, nullptr, 'h'},
                                           {}}};
  invocation asked;
  for (int code = 0; (code = getopt_long(argc, argv, "", options.data(), nullptr)) != -1;) {
    if (code == 's') {
      asked.chosen.round_length = seconds{std::stod(optarg)};
    } else if (code == 'r') {
      asked.chosen.rounds = std::stoi(optarg);
    } else if (code == 'c') {
      asked.chart_path = optarg;
    } else if (code == 'u') {
      asked.setup_path = optarg;
    } else if (code == 'h') {
      asked.help = true;
    } else {
      throw std::invalid_argument{"see --help"};
    }
  }
  if (asked.chosen.rounds < 1 || asked.chosen.round_length <= seconds{}) {
    throw std::invalid_argument{"--seconds and --rounds must be above zero"};
  }
  for (const std::string &name : std::vector<std::string>{argv + optind, argv + argc}) {
    const auto named = std::ranges::find(row::all(), name, &row::name);
    if (named == row::all().end()) {
      throw std::invalid_argument{"no row is named \"" + name + "\"; --help lists them"};
    }
    asked.rows.push_back(*named);
  }
  if (asked.rows.empty()) {
    asked.rows = row::all();
    std::erase_if(asked.rows, [](const row &each) { return each.when != row::runs::by_default; });
  }
  return asked;
}

/// A server that has run for a while reuses its WAL files. A new one stops to fill each with zeros,
/// which would count against whoever writes more.
void lay_in_wal_files() {
  constexpr int files = 64;
  test::session server{test::cluster::shared().at()};
  for (int file = 0; file < files; ++file) {
    server.exec("SELECT pg_create_restore_point('bench'), pg_switch_wal()");
  }
}

/// A missed goal is a finding. Only a row that cannot run is a failure.
bool run_rows(const invocation &asked) {
  bool all_ran = true;
  std::vector<finding> findings;
  lay_in_wal_files();
  std::cout << table_heading() << '\n';
  for (const row &each : asked.rows) {
    try {
      context bench{asked.chosen, findings};
      if (!asked.setup_path.empty()) {
        test::output_of({"psql", "-Xq", "--set=ON_ERROR_STOP=1", "--file", asked.setup_path,
                         bench.db().direct().conninfo()});
      }
      bench.db().exec("CHECKPOINT");
      each.body(bench);
    } catch (const std::exception &failure) {
      std::cerr << each.name << " failed: " << failure.what() << '\n';
      all_ran = false;
    }
  }
  if (!asked.chart_path.empty() &&
      !(std::ofstream{asked.chart_path} << chart(findings) << std::flush)) {
    throw std::runtime_error{"cannot write " + asked.chart_path};
  }
  return all_ran;
}

}  // namespace
}  // namespace idem::bench

int main(int argc, char **argv) try {
  const auto asked = idem::bench::parse_arguments(argc, argv);
  if (asked.help) {
    idem::bench::print_usage();
    return 0;
  }
  return idem::bench::run_rows(asked) ? 0 : 1;
} catch (const std::exception &failure) {
  std::cerr << "bench: " << failure.what() << '\n';
  return 2;
}
