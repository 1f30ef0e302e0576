#include "bench/report.hpp"

#include <algorithm>
#include <cmath>
#include <sstream>

namespace idem::bench {
namespace {

bool meets_goal(const finding &found) {
  const double measured = median(found.rounds);
  return found.in.more_is_better ? measured >= found.goal : measured <= found.goal;
}

std::string chart_label(const finding &found) {
  std::string label;
  for (const char character : found.what + " / " + found.rival.substr(0, found.rival.rfind(':'))) {
    if (character == '<' || character == '&') {
      label += character == '<' ? "&lt;" : "&amp;";
    } else if (character != '`') {
      label += character;
    }
  }
  return label;
}

}  // namespace

std::string table_heading() {
  return "| what | ours | rival | measured | range | goal | met |\n|---|---|---|---|---|---|---|";
}

std::string table_line(const finding &found) {
  const auto [least, most] = std::ranges::minmax(found.rounds);
  std::ostringstream line;
  line << "| " << found.what << " | " << found.ours << " | " << found.rival << " | "
       << format_figure(median(found.rounds), found.in) << " | ";
  if (found.rounds.size() > 1) {
    line << format_figure(least, {"", true}) << " to " << format_figure(most, {"", true});
  }
  line << " | ";
  if (found.goal) {
    line << (found.in.more_is_better ? "≥ " : "≤ ") << format_figure(*found.goal, found.in) << " | "
         << (meets_goal(found) ? "yes" : "**no**") << " |";
  } else {
    line << " | |";
  }
  return line.str();
}

std::string chart(const std::vector<finding> &findings) {
  // A logarithmic axis, so that twice as good and half as good are bars of one length.
  const auto x = [](double ratio) { return 640 + 80 * std::log2(std::clamp(ratio, 0.5, 8.0)); };
  std::ostringstream marks;
  int y = 24;
  for (const finding &found : findings) {
    if (found.rival.empty() || !found.goal || !found.in.more_is_better) {
      continue;
    }
    const double ratio = median(found.rounds);
    y += 20;
    marks << "<text x='550' y='" << y << "' text-anchor='end'>" << chart_label(found) << "</text>"
          << "<path d='M" << x(1) << ' ' << y - 4 << 'H' << x(ratio) << "' stroke-width='12'"
          << " stroke='" << (meets_goal(found) ? "#336791" : "#d98324") << "'/>"
          << "<path d='M" << x(*found.goal) << ' ' << y - 13 << "v18' stroke='black'/>"
          << "<text x='890' y='" << y << "'>" << format_figure(ratio, found.in) << "</text>\n";
  }
  std::ostringstream svg;
  svg << "<svg xmlns='http://www.w3.org/2000/svg' viewBox='-160 0 1110 " << y + 16
      << "' font-family='sans-serif' font-size='12'>\n"
      << "<rect x='-160' width='100%' height='100%' fill='white'/>\n"
      << "<text x='" << x(1) << "' y='18' text-anchor='middle' font-weight='bold'>"
      << "pg_idem against each rival: right is better, the tick is the goal</text>\n"
      << "<path d='M" << x(1) << " 28V" << y + 8 << "' stroke='#999'/>\n"
      << marks.str() << "</svg>\n";
  return svg.str();
}

}  // namespace idem::bench
