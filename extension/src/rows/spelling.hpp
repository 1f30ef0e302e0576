// How a key's values are spelled in the text that names a row.
#pragma once

#include "rows/column.hpp"

namespace idem::rows {

// One for each of the key's columns. They are stored.
using Spellings = std::span<const std::string_view>;

Spellings spellings_of(std::span<const Column *const> key);

// Whether rows that were named under `earlier` have the same names under `current`.
bool keeps_names(Spellings current, Spellings earlier);

}  // namespace idem::rows
