#include "bench/bench.hpp"

#include <algorithm>
#include <cmath>
#include <iomanip>
#include <iostream>
#include <sstream>
#include <utility>

#include "bench/report.hpp"

namespace idem::bench {
namespace {

using series = std::vector<sample>;

/// Odd rounds go in reverse, so that a drift in the machine's speed favours nobody.
std::vector<series> alternate(const std::vector<measure> &contenders, const pace &chosen) {
  for (const measure &contender : contenders) {
    contender(chosen.round_length / 2);
  }
  std::vector<series> samples(contenders.size());
  for (int round = 0; round < chosen.rounds; ++round) {
    for (std::size_t turn = 0; turn < contenders.size(); ++turn) {
      const std::size_t who = round % 2 == 0 ? turn : contenders.size() - 1 - turn;
      samples[who].push_back(contenders[who](chosen.round_length));
    }
  }
  return samples;
}

std::vector<double> values_of(const series &samples) {
  std::vector<double> values;
  for (const sample &each : samples) {
    values.push_back(each.value);
  }
  return values;
}

std::string summarize(const series &samples, unit in) {
  std::vector<double> latencies;
  for (const sample &each : samples) {
    if (each.p99_ms) {
      latencies.push_back(*each.p99_ms);
    }
  }
  return format_figure(median(values_of(samples)), in) +
         (latencies.empty() ? "" : ", p99 " + format_figure(median(latencies), milliseconds_each));
}

}  // namespace

test::endpoint context::role(const std::string &level) {
  return db_.direct().on_tcp().as(db_.make_role(level));
}

void context::compare(const std::string &what, unit in, const measure &ours,
                      const std::vector<rival> &rivals) {
  std::vector<measure> contenders{ours};
  for (const rival &each : rivals) {
    contenders.push_back(each.run);
  }
  const std::vector<series> samples = alternate(contenders, pace_);
  for (std::size_t number = 0; number < rivals.size(); ++number) {
    const series &theirs = samples[number + 1];
    std::vector<double> ratios;
    for (int round = 0; round < pace_.rounds; ++round) {
      const double ratio = samples[0][round].value / theirs[round].value;
      ratios.push_back(in.more_is_better ? ratio : 1 / ratio);
    }
    report({.what = what,
            .ours = summarize(samples[0], in),
            .rival = rivals[number].name + ": " + summarize(theirs, in),
            .rounds = std::move(ratios),
            .goal = rivals[number].goal});
  }
}

void context::check(const std::string &what, unit in, const measure &ours,
                    std::optional<double> goal) {
  const series samples = alternate({ours}, pace_).front();
  report({.what = what,
          .ours = summarize(samples, in),
          .rounds = values_of(samples),
          .in = in,
          .goal = goal});
}

void context::report(finding found) {
  std::cout << table_line(found) << '\n' << std::flush;
  findings_.push_back(std::move(found));
}

row::row(const char *row_name, const char *row_description, void (*row_body)(context &),
         runs row_when) noexcept
    : name{row_name}, description{row_description}, body{row_body}, when{row_when} {
  all().push_back(*this);
}

std::vector<row> &row::all() {
  static std::vector<row> rows;
  return rows;
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values.at((values.size() - 1) / 2) + values.at(values.size() / 2)) / 2;
}

std::string format_figure(double value, unit in) {
  const double size = std::abs(value);
  std::ostringstream text;
  text << std::fixed
       << std::setprecision(static_cast<int>(size < 100) + static_cast<int>(size < 10)) << value
       << in.name;
  return text.str();
}

}  // namespace idem::bench
