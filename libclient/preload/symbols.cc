#include "libclient/preload/symbols.h"

#include <cstdint>
#include <string_view>

namespace shmwarden::preload {
namespace {

constexpr ElfW(Versym) kOlderVersion = 0x8000;

class SymbolTable {
 public:
  explicit SymbolTable(const link_map* object) : base_(object->l_addr) {
    for (const ElfW(Dyn)* entry = object->l_ld; entry != nullptr && entry->d_tag != DT_NULL;
         ++entry) {
      if (entry->d_tag == DT_SYMTAB) Locate(*entry, symbols_);
      if (entry->d_tag == DT_STRTAB) Locate(*entry, names_);
      if (entry->d_tag == DT_VERSYM) Locate(*entry, versions_);
      if (entry->d_tag == DT_GNU_HASH) Locate(*entry, gnu_hash_);
      if (entry->d_tag == DT_HASH) Locate(*entry, old_hash_);
    }
  }

  void* Find(std::string_view name) const {
    if (gnu_hash_ != nullptr) return FindByHash(name);
    const uint32_t count = old_hash_ != nullptr ? old_hash_[1] : 0;
    for (uint32_t index = 0; index < count; ++index) {
      if (void* found = AddressIfNamed(index, name)) return found;
    }
    return nullptr;
  }

 private:
  // The loader makes these addresses absolute only where it can write to them.
  template <typename T>
  void Locate(const ElfW(Dyn) & entry, const T*& table) const {
    const ElfW(Addr) address = entry.d_un.d_ptr;
    table = reinterpret_cast<const T*>(address < base_ ? base_ + address : address);
  }

  void* AddressIfNamed(uint32_t index, std::string_view name) const {
    const ElfW(Sym)& symbol = symbols_[index];
    const bool is_it = symbol.st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol.st_info) == STT_FUNC &&
                       (versions_ == nullptr || (versions_[index] & kOlderVersion) == 0) &&
                       name == names_ + symbol.st_name;
    return is_it ? reinterpret_cast<void*>(base_ + symbol.st_value) : nullptr;
  }

  // The table has four words, a filter, the buckets, and then a hash for each symbol, whose lowest
  // bit ends a bucket.
  void* FindByHash(std::string_view name) const {
    uint32_t hash = 5381;
    for (const char letter : name) hash = hash * 33 + static_cast<unsigned char>(letter);
    const uint32_t count = gnu_hash_[0];
    const uint32_t first = gnu_hash_[1];
    const uint32_t* buckets =
        gnu_hash_ + 4 + gnu_hash_[2] * (sizeof(ElfW(Addr)) / sizeof(uint32_t));
    for (uint32_t index = count != 0 ? buckets[hash % count] : 0; index != 0; ++index) {
      const uint32_t its_hash = buckets[count + index - first];
      void* found = (its_hash | 1) == (hash | 1) ? AddressIfNamed(index, name) : nullptr;
      if (found != nullptr || (its_hash & 1) != 0) return found;
    }
    return nullptr;
  }

  ElfW(Addr) base_;
  const ElfW(Sym) * symbols_ = nullptr;
  const char* names_ = nullptr;
  const ElfW(Versym) * versions_ = nullptr;
  const uint32_t* gnu_hash_ = nullptr;
  const uint32_t* old_hash_ = nullptr;
};

}  // namespace

const link_map* OwnObject() {
  const link_map* object = _r_debug.r_map;
  while (object != nullptr && object->l_ld != _DYNAMIC) object = object->l_next;
  return object;
}

void* FindIn(const link_map* object, const char* name) { return SymbolTable(object).Find(name); }

// Those up to the loader itself came with the program, so no other thread can be unloading them.
void* FindAtStart(const char* name) {
  for (const link_map* object = _r_debug.r_map; object != nullptr; object = object->l_next) {
    if (void* found = FindIn(object, name)) return found;
    if (object->l_addr == _r_debug.r_ldbase) break;
  }
  return nullptr;
}

void* FindNext(const char* name) {
  for (const link_map* object = OwnObject(); object != nullptr && object->l_next != nullptr;) {
    object = object->l_next;
    if (void* found = FindIn(object, name)) return found;
  }
  return nullptr;
}

}  // namespace shmwarden::preload
