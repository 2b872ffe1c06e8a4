#include <hashring/hasher.h>
#include <hashring/module.h>

#include <cstdint>

namespace {

class FnvHasher final : public hashring::Hasher {
 public:
  std::string_view name() const noexcept override { return "fnv"; }

  hashring::Point ring_point(std::string_view key) const noexcept override {
    std::uint64_t hash = 0xCBF29CE484222325;
    for (const char c : key) {
      hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001B3;
    }
    // FNV-1a gives similar high bits to keys that differ only in their last byte. A final
    // multiplication distributes them over the ring.
    return static_cast<hashring::Point>((hash * 0x9E3779B97F4A7C15) >> 32U);
  }
};

}  // namespace

HASHRING_MODULE(hashring::Hasher, FnvHasher, "64-bit FNV-1a, mixed down to 32 bits")
