#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace idem::cli {

/// One line that is safe on a terminal and in a log: control characters become escapes.
std::string printable(std::string_view text);

std::string join(const std::vector<std::string> &parts, std::string_view separator);
std::vector<std::string> split(std::string_view text, char separator);
std::string lower_case(std::string_view text);

/// Whether `text` has only the characters of a topic, and those in `also`.
bool is_topic(std::string_view text, std::string_view also);

}  // namespace idem::cli
