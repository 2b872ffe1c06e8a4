#include "protocol/record_codec.h"

#include <fmt/compile.h>
#include <fmt/format.h>
#include <hashring/log.h>
#include <hashring/store_codec.h>

#include <algorithm>
#include <cmath>
#include <concepts>
#include <iterator>

#include "util/text.h"

namespace hashring {
namespace {

[[noreturn]] void throw_malformed_value(std::string_view text) {
  throw StoreError("the store contains a malformed record near " + quote(text.substr(0, 60)));
}

/// Parses the number at the front of `text`, and removes it and the following `separator`. The
/// separator is optional at the end of `text`.
template <typename Number>
Number consume_number(std::string_view& text, char separator) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  const auto size = static_cast<std::size_t>(end - text.data());
  if (error != std::errc() || (size < text.size() && *end != separator)) {
    throw_malformed_value(text);
  }
  text.remove_prefix(std::min(size + 1, text.size()));
  return number;
}

void decode_value(std::string_view text, std::uint64_t& value) {
  value = consume_number<std::uint64_t>(text, ' ');
}

void decode_value(std::string_view text, bool& value) {
  value = consume_number<unsigned>(text, ' ') != 0;
}

void decode_value(std::string_view text, double& value) {
  value = parse_number<double>(text).value_or(-1);
  if (!std::isfinite(value) || value < 0) {
    throw_malformed_value(text);
  }
}

void decode_value(std::string_view text, Duration& value) {
  value = Duration(parse_number<Duration::rep>(text).value_or(-1));
  if (value < Duration::zero() || value > std::chrono::hours(24)) {
    throw_malformed_value(text);
  }
}

void decode_value(std::string_view text, std::string& value) {
  if (!std::ranges::all_of(text, is_identifier_char)) {
    throw_malformed_value(text);
  }
  value = text;
}

void consume_element(std::string_view& text, Point& point) {
  point = consume_number<Point>(text, ',');
}

void consume_element(std::string_view& text, Claim& claim) {
  claim.range.first = consume_number<Point>(text, '-');
  claim.range.last = consume_number<Point>(text, '@');
  claim.token = consume_number<Token>(text, ',');
}

bool is_valid_list(const std::vector<Point>& points) {
  return std::ranges::adjacent_find(points, std::greater_equal()) == points.end();
}

bool is_valid_list(const std::vector<Claim>& claims) {
  const auto is_inverted = [](const Claim& claim) { return claim.range.first > claim.range.last; };
  const auto is_unordered = [](const Claim& left, const Claim& right) {
    return left.range.last >= right.range.first;
  };
  return std::ranges::none_of(claims, is_inverted) &&
         std::ranges::adjacent_find(claims, is_unordered) == claims.end();
}

template <typename Element>
void decode_value(std::string_view text, std::vector<Element>& values) {
  values.clear();
  values.reserve(static_cast<std::size_t>(std::ranges::count(text, ',')) + 1);
  for (std::string_view remaining_text = text; !remaining_text.empty();) {
    consume_element(remaining_text, values.emplace_back());
  }
  if (!is_valid_list(values)) {
    throw_malformed_value(text);
  }
}

/// Calls `visit(tag, value)` for each field.
template <typename Visit>
void visit_encoded_fields(std::string_view text, Visit visit) {
  while (!text.empty()) {
    std::string_view value = consume_until(text, ' ');
    const std::string_view tag = consume_until(value, '=');
    if (tag == "oldest_reader") {
      check_format(consume_number<std::uint64_t>(value, ' '));
    } else {
      visit(tag, value);
    }
  }
}

class FieldWriter {
 public:
  template <typename Value>
  void add_field(std::string_view tag, const Value& value) {
    fmt::format_to(fmt::appender(text_), FMT_COMPILE("{}{}="), text_.size() == 0 ? "" : " ", tag);
    append_value(value);
  }

  template <typename Value>
  void add_if_changed(std::string_view tag, const Value& value, const Value& base = {}) {
    if (value != base) {
      add_field(tag, value);
    }
  }

  std::string get_text() const { return fmt::to_string(text_); }

 private:
  void append_value(const auto& value) {
    fmt::format_to(fmt::appender(text_), FMT_COMPILE("{}"), value);
  }
  void append_value(bool value) { text_.push_back(value ? '1' : '0'); }
  void append_value(Duration value) { append_value(value.count()); }
  void append_value(const Claim& claim) {
    fmt::format_to(fmt::appender(text_), FMT_COMPILE("{}-{}@{}"), claim.range.first,
                   claim.range.last, claim.token);
  }
  template <typename Element>
  void append_value(const std::vector<Element>& values) {
    for (const Element& value : values) {
      if (&value != values.data()) {
        text_.push_back(',');
      }
      append_value(value);
    }
  }

  fmt::basic_memory_buffer<char, 2048> text_;
};

/// Calls `visit(tag, pointer to member)` for each field of `MemberRecord` that is not a list.
template <typename Visit>
void visit_scalar_fields(Visit visit) {
  visit("lease", &MemberRecord::lease);
  visit("hasher", &MemberRecord::hasher);
  visit("lock", &MemberRecord::crash_lock);
  visit("weight", &MemberRecord::weight);
  visit("weight_revision", &MemberRecord::weight_revision);
  visit("max_keys", &MemberRecord::max_keys);
  visit("metadata", &MemberRecord::metadata);
  visit("stopping", &MemberRecord::stopping);
  visit("joined", &MemberRecord::join_revision);
  visit("ack", &MemberRecord::acknowledged_revision);
  visit("digest", &MemberRecord::members_digest);
  visit("longest_lease", &MemberRecord::longest_lease);
}

void add_changed_scalars(FieldWriter& writer, const MemberRecord& base,
                         const MemberRecord& record) {
  visit_scalar_fields([&](std::string_view tag, auto field) {
    writer.add_if_changed(tag, record.*field, base.*field);
  });
}

void decode_scalar_field(MemberRecord& record, std::string_view tag, std::string_view value) {
  visit_scalar_fields([&](std::string_view known_tag, auto field) {
    if (tag == known_tag) {
      decode_value(value, record.*field);
    }
  });
}

void set_revision(MemberRecord& record, Revision revision) {
  record.revision = revision;
  record.join_revision = record.join_revision == 0 ? revision : record.join_revision;
  for (Claim& claim : record.claims) {
    claim.token = claim.token == 0 ? revision : claim.token;
  }
}

/// Returns the point by which a patch identifies a removed element.
Point get_first_point(Point point) { return point; }
Point get_first_point(const Claim& claim) { return claim.range.first; }

template <typename Element>
struct ListPatch {
  std::vector<Point> removed;
  std::vector<Element> added;

  bool empty() const { return removed.empty() && added.empty(); }
};

template <typename Element>
ListPatch<Element> make_list_patch(const std::vector<Element>& base,
                                   const std::vector<Element>& values) {
  ListPatch<Element> patch;
  for (const Element& element : base) {
    if (!std::ranges::binary_search(values, element)) {
      patch.removed.push_back(get_first_point(element));
    }
  }
  std::ranges::set_difference(values, base, std::back_inserter(patch.added));
  return patch;
}

template <typename Element>
void apply_list_patch(std::vector<Element>& values, const ListPatch<Element>& patch) {
  if (patch.empty()) {
    return;
  }
  std::erase_if(values, [&](const Element& element) {
    return std::ranges::binary_search(patch.removed, get_first_point(element));
  });
  // Every node caches every member's lists, so allocate no spare capacity.
  std::vector<Element> merged;
  merged.reserve(values.size() + patch.added.size());
  std::ranges::merge(values, patch.added, std::back_inserter(merged));
  values = std::move(merged);
  if (!is_valid_list(values)) {
    throw StoreError(
        "the store contains a patch that gives a record duplicate points or overlapping claims");
  }
}

auto get_peer_fields(const MemberRecord& record) {
  return std::tuple(record.weight, record.max_keys, record.metadata, record.stopping);
}

}  // namespace

std::string encode_member(const MemberRecord& record) {
  FieldWriter writer;
  add_changed_scalars(writer, {}, record);
  writer.add_if_changed("points", record.points);
  writer.add_if_changed("claims", record.claims);
  return writer.get_text();
}

MemberRecord decode_member(std::string_view text, Revision revision) {
  MemberRecord record;
  visit_encoded_fields(text, [&](std::string_view tag, std::string_view value) {
    if (tag == "points") {
      decode_value(value, record.points);
    } else if (tag == "claims") {
      decode_value(value, record.claims);
    } else {
      decode_scalar_field(record, tag, value);
    }
  });
  if (record.lease == Duration::zero()) {
    throw_malformed_value(text);
  }
  set_revision(record, revision);
  return record;
}

std::string encode_member_patch(const MemberRecord& base, const MemberRecord& record) {
  FieldWriter writer;
  writer.add_field("base", base.revision);
  add_changed_scalars(writer, base, record);
  const auto points = make_list_patch(base.points, record.points);
  const auto claims = make_list_patch(base.claims, record.claims);
  writer.add_if_changed("points-", points.removed);
  writer.add_if_changed("points+", points.added);
  writer.add_if_changed("claims-", claims.removed);
  writer.add_if_changed("claims+", claims.added);
  return writer.get_text();
}

std::optional<PatchEffect> apply_member_patch(MemberRecord& record, std::string_view patch,
                                              Revision revision) {
  std::string_view base_field = consume_until(patch, ' ');
  if (consume_until(base_field, '=') != "base" ||
      parse_number<Revision>(base_field) != record.revision) {
    return std::nullopt;
  }
  const auto old_peer_fields = get_peer_fields(record);
  ListPatch<Point> points;
  ListPatch<Claim> claims;
  visit_encoded_fields(patch, [&](std::string_view tag, std::string_view value) {
    if (tag == "points-") {
      decode_value(value, points.removed);
    } else if (tag == "points+") {
      decode_value(value, points.added);
    } else if (tag == "claims-") {
      decode_value(value, claims.removed);
    } else if (tag == "claims+") {
      decode_value(value, claims.added);
    } else {
      decode_scalar_field(record, tag, value);
    }
  });
  apply_list_patch(record.points, points);
  apply_list_patch(record.claims, claims);
  set_revision(record, revision);
  return PatchEffect{!points.empty(), old_peer_fields != get_peer_fields(record)};
}

std::string encode_header(const std::string& verified_epoch) {
  return fmt::format("oldest_reader={} epoch={}", store_format, verified_epoch);
}

HeaderRecord decode_header(std::string_view text, Revision revision) {
  HeaderRecord record{.revision = revision};
  visit_encoded_fields(text, [&](std::string_view tag, std::string_view value) {
    if (tag == "epoch") {
      decode_value(value, record.verified_epoch);
    }
  });
  return record;
}

std::string encode_weight_request(double weight) { return fmt::format("weight={}", weight); }

WeightRequest decode_weight_request(std::string_view text, Revision revision) {
  WeightRequest record{.revision = revision};
  visit_encoded_fields(text, [&](std::string_view tag, std::string_view value) {
    if (tag == "weight") {
      decode_value(value, record.weight);
    }
  });
  return record;
}

std::string encode_departure(const DepartureRecord& record) {
  FieldWriter writer;
  writer.add_field("epoch", record.epoch);
  writer.add_if_changed("had_lease", record.had_lease);
  writer.add_if_changed("digest", record.members_digest);
  writer.add_if_changed("longest_lease", record.longest_lease);
  writer.add_if_changed("claims", record.claims);
  return writer.get_text();
}

DepartureRecord decode_departure(std::string_view text) {
  DepartureRecord record;
  visit_encoded_fields(text, [&](std::string_view tag, std::string_view value) {
    if (tag == "epoch") {
      decode_value(value, record.epoch);
    } else if (tag == "had_lease") {
      decode_value(value, record.had_lease);
    } else if (tag == "digest") {
      decode_value(value, record.members_digest);
    } else if (tag == "longest_lease") {
      decode_value(value, record.longest_lease);
    } else if (tag == "claims") {
      decode_value(value, record.claims);
    }
  });
  return record;
}

}  // namespace hashring
