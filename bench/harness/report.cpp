#include "harness/report.h"

#include <fmt/format.h>
#include <hashring/log.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

namespace hashring::bench {
namespace {

using TableRow = std::array<std::string, 8>;

/// Formats `value` with up to three decimals, depending on its magnitude, and with no exponent.
std::string format_number(double value) {
  const double magnitude = std::abs(value);
  if (magnitude >= 100 || value == std::round(value)) {
    return fmt::format("{:.0f}", value);
  }
  return fmt::format("{:.{}f}", value, magnitude >= 10 ? 1 : (magnitude >= 2 ? 2 : 3));
}

std::string format_quantity(double value, const std::string& unit) {
  return unit.empty() ? format_number(value) : format_number(value) + " " + unit;
}

std::string format_target(const ResultRow& row) {
  if (!row.target) {
    return "";
  }
  constexpr std::array prefix_by_kind{"", "within ", "at most ", "at least "};
  const auto [kind, threshold] = *row.target;
  const bool is_ratio = kind == Target::Kind::min_speedup || kind == Target::Kind::max_slowdown;
  return fmt::format("{}{}{}{}", prefix_by_kind.at(std::to_underlying(kind)), threshold,
                     is_ratio || row.unit.empty() ? "" : " ", is_ratio ? "x" : row.unit);
}

TableRow make_table_row(const ScenarioRun& run, const ResultRow& row) {
  const std::optional<double> ratio = row.get_ratio();
  const std::optional<bool> is_met = row.is_target_met();
  return {run.get_scenario_name(),
          row.label,
          format_quantity(row.value, row.unit),
          row.peer_value ? format_quantity(*row.peer_value, row.unit) : "",
          row.peer_name,
          ratio && std::isfinite(*ratio) ? format_number(*ratio) + "x" : "",
          format_target(row),
          is_met ? (*is_met ? "yes" : "NO") : ""};
}

std::string to_json_number(std::optional<double> value) {
  return value && std::isfinite(*value) ? fmt::format("{}", *value) : "null";
}

std::string to_json_string(const std::string& text) { return text.empty() ? "null" : quote(text); }

}  // namespace

std::string format_table(std::span<const ScenarioRun> runs) {
  std::vector<TableRow> table_rows{
      {"Scenario", "Measurement", "hashring", "Peer", "Peer name", "Ratio", "Target", "Met"}};
  for (const ScenarioRun& run : runs) {
    for (const ResultRow& row : run.get_rows()) {
      table_rows.push_back(make_table_row(run, row));
    }
  }
  // Each cell of the separator is as wide as the widest cell of its column.
  TableRow separator;
  for (const TableRow& cells : table_rows) {
    for (std::size_t column = 0; column < cells.size(); ++column) {
      separator[column].resize(std::max(separator[column].size(), cells[column].size()), '-');
    }
  }
  table_rows.insert(table_rows.begin() + 1, separator);
  std::string table;
  for (const TableRow& cells : table_rows) {
    for (std::size_t column = 0; column < cells.size(); ++column) {
      table += fmt::format("| {:<{}} ", cells[column], separator[column].size());
    }
    table += "|\n";
  }
  return table;
}

std::string format_json(std::span<const ScenarioRun> runs) {
  std::vector<std::string> objects;
  for (const ScenarioRun& run : runs) {
    for (const ResultRow& row : run.get_rows()) {
      const std::optional<bool> is_met = row.is_target_met();
      objects.push_back(fmt::format(
          R"({{"scenario":{},"what":{},"unit":{},"ours":{},"peer":{},"peer_name":{},)"
          R"("ratio":{},"target":{},"met":{}}})",
          quote(run.get_scenario_name()), quote(row.label), to_json_string(row.unit),
          to_json_number(row.value), to_json_number(row.peer_value), to_json_string(row.peer_name),
          to_json_number(row.get_ratio()), to_json_string(format_target(row)),
          is_met ? fmt::to_string(*is_met) : "null"));
    }
  }
  return fmt::format("[\n{}\n]\n", fmt::join(objects, ",\n"));
}

}  // namespace hashring::bench
