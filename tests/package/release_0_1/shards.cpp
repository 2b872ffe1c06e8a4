#include <hashring/key_source.h>
#include <hashring/module.h>

class Shards final : public hashring::KeySource {
 public:
  explicit Shards(const hashring::ModuleContext& context) : table_(context.argument) {}

  hashring::KeyList read(std::stop_token) override {
    hashring::KeyList keys;
    for (int shard = 0; shard < 64; ++shard) {
      keys.add(table_ + "/" + std::to_string(shard));
    }
    return keys;
  }

 private:
  std::string table_;
};

HASHRING_MODULE(hashring::KeySource, Shards, "shards:TABLE: the 64 shards of a table")
