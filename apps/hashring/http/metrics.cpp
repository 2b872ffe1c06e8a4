#include "http/metrics.h"

#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include <limits>

namespace hashring::command {
namespace {

using Seconds = std::chrono::duration<double>;

/// Collects metrics, and gives each the prefix `hashring_` and the label `ring`.
class MetricList {
 public:
  explicit MetricList(std::string ring_name) : ring_name_(std::move(ring_name)) {}

  void add_gauge(const char* name, const char* help_text, auto value) {
    add_metric(name, help_text, prometheus::MetricType::Gauge).gauge.value =
        static_cast<double>(value);
  }

  void add_counter(const char* name, const char* help_text, std::uint64_t value) {
    add_metric(name, help_text, prometheus::MetricType::Counter).counter.value =
        static_cast<double>(value);
  }

  void add_histogram(const char* name, const char* help_text, const Histogram& durations) {
    auto& histogram = add_metric(name, help_text, prometheus::MetricType::Histogram).histogram;
    histogram.sample_sum = Seconds(durations.sum).count();
    for (std::size_t i = 0; i < durations.buckets.size(); ++i) {
      // The bucket counts of Prometheus are cumulative.
      histogram.sample_count += durations.buckets[i];
      histogram.bucket.push_back(
          {histogram.sample_count, i < Histogram::bounds.size()
                                       ? Histogram::bounds[i]
                                       : std::numeric_limits<double>::infinity()});
    }
  }

  std::string to_text() const { return prometheus::TextSerializer().Serialize(families_); }

 private:
  prometheus::ClientMetric& add_metric(const char* name, const char* help_text,
                                       prometheus::MetricType type) {
    families_.push_back({std::string("hashring_") + name, help_text, type, {}});
    prometheus::ClientMetric& metric = families_.back().metric.emplace_back();
    metric.label.push_back({"ring", ring_name_});
    return metric;
  }

  std::string ring_name_;
  std::vector<prometheus::MetricFamily> families_;
};

}  // namespace

std::string format_metrics(const std::string& ring_name, const NodeStats& node_stats,
                           const HostStats& host_stats) {
  MetricList metrics(ring_name);
  metrics.add_gauge("keys_known", "Number of keys in the key source.", host_stats.keys_known);
  metrics.add_gauge("keys_owned", "Number of keys that this node works on.", host_stats.keys_owned);
  metrics.add_gauge("keys_waiting",
                    "Number of this node's keys that are not started because of max-keys.",
                    host_stats.keys_waiting);
  metrics.add_gauge("share_ratio", "Fraction of the ring that this node works on.",
                    node_stats.share);
  metrics.add_gauge("weight", "This node's weight.", node_stats.weight);
  metrics.add_gauge("members", "Number of nodes in the ring, including legacy nodes.",
                    node_stats.nodes);
  metrics.add_gauge("settled", "1 if this node has its lease and all its ranges.",
                    node_stats.settled);
  metrics.add_gauge("recovering", "1 while the store recovers from a data loss.",
                    node_stats.recovering);
  metrics.add_gauge(
      "lease_left_seconds",
      "Seconds until this node's ownership deadline, if no further heartbeat succeeds.",
      Seconds(node_stats.lease_left).count());
  metrics.add_gauge("ranges_waiting",
                    "Number of ranges that their previous owner has not released.",
                    node_stats.waiting_ranges);
  metrics.add_gauge("stuck_releases",
                    "Number of ranges whose release has exceeded release-timeout.",
                    node_stats.stuck_releases);
  metrics.add_counter("leases_lost_total", "Number of times that this node lost its lease.",
                      node_stats.leases_lost);
  metrics.add_counter("handovers_total",
                      "Number of ranges that this node acquired, released or lost.",
                      node_stats.acquisitions.count() + node_stats.releases.count());
  metrics.add_counter("store_errors_total", "Number of failed calls to the store.",
                      node_stats.store_errors);
  metrics.add_counter("worker_restarts_total", "Number of times that work on a key was restarted.",
                      host_stats.worker_restarts);
  metrics.add_histogram("acquire_duration_seconds",
                        "Seconds from a range's assignment to the start of work on it.",
                        node_stats.acquisitions);
  metrics.add_histogram(
      "release_duration_seconds",
      "Seconds from the notification to release a range to the end of work on it.",
      node_stats.releases);
  metrics.add_histogram("store_call_duration_seconds",
                        "Duration of calls to the store, in seconds.", node_stats.store_latency);
  return metrics.to_text();
}

}  // namespace hashring::command
