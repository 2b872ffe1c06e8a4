#include <hashring/hasher.h>
#include <hashring/module.h>
#include <zlib.h>

namespace hashring {
namespace {

class Crc32Hasher final : public Hasher {
 public:
  std::string_view name() const noexcept override { return "crc32"; }

  Point ring_point(std::string_view key) const noexcept override {
    return static_cast<Point>(::crc32_z(0, reinterpret_cast<const Bytef*>(key.data()), key.size()));
  }
};

}  // namespace
}  // namespace hashring

HASHRING_MODULE(hashring::Hasher, hashring::Crc32Hasher,
                "zlib's CRC-32, for rings made before redis-hashring had xxHash")
