// What the text that names a row depends on, besides the row's values. It is stored.
#pragma once

#include "base/containers.hpp"
#include "rows/column.hpp"

namespace idem::rows {

// Each is a column's place in the key and then its kind of type, or one of its enum's labels.
using Spellings = std::span<const std::string_view>;

// Sorted.
Spellings spellings_of(std::span<const Column *const> key);

// Whether rows that were named under `earlier` have the same names under `current`.
bool keeps_names(Spellings current, Spellings earlier);

}  // namespace idem::rows
