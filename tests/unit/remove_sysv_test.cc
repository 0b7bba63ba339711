// System V objects go by key or by id, and a successor under the key stays.
#include <sys/sem.h>
#include <sys/shm.h>

#include <random>

#include "common/kinds/object_name.h"
#include "common/kinds/sysv_kind.h"
#include "tests/unit/remover_fixture.h"

namespace shmwarden {
namespace {

bool RemoveSysvId(Kind kind, int id) {
  return (kind == Kind::kSysvShm ? shmctl(id, IPC_RMID, nullptr) : semctl(id, 0, IPC_RMID)) == 0;
}

bool HasSysvId(Kind kind, int id) { return OpsOf(kind).Inspect(SysvIdName(id)).ok(); }

class RemovingSysv : public testing::Test {
 protected:
  ~RemovingSysv() override {
    for (const auto& [kind, id] : made_) RemoveSysvId(kind, id);
  }

  // Returns the id. Throws rather than go on with an object that the test did not make.
  int Make(Kind kind, key_t key) {
    const int flags = IPC_CREAT | IPC_EXCL | 0600;
    const int id = kind == Kind::kSysvShm ? shmget(key, 4096, flags) : semget(key, 2, flags);
    if (id < 0) throw std::runtime_error(SystemError("making a System V object").message);
    made_.emplace_back(kind, id);
    return id;
  }

  const key_t key_ = static_cast<key_t>(std::random_device()() | 1);
  std::vector<std::pair<Kind, int>> made_;
};

TEST_F(RemovingSysv, TakesAnObjectByItsKey) {
  for (const Kind kind : {Kind::kSysvShm, Kind::kSysvSem}) {
    const int id = Make(kind, key_);
    const Registered object(kind, SysvKeyName(key_));
    EXPECT_EQ(object.Remove().outcome, Removal::kRemoved);
    EXPECT_FALSE(HasSysvId(kind, id));
    EXPECT_EQ(object.Remove().outcome, Removal::kNotThere);
  }
}

TEST_F(RemovingSysv, TakesAPrivateObjectByItsId) {
  for (const Kind kind : {Kind::kSysvShm, Kind::kSysvSem}) {
    const int id = Make(kind, IPC_PRIVATE);
    EXPECT_EQ(Registered(kind, SysvIdName(id)).Remove().outcome, Removal::kRemoved);
    EXPECT_FALSE(HasSysvId(kind, id));
  }
}

TEST_F(RemovingSysv, SparesASuccessorUnderTheSameKey) {
  for (const Kind kind : {Kind::kSysvShm, Kind::kSysvSem}) {
    const int id = Make(kind, key_);
    const Registered object(kind, SysvKeyName(key_));
    ASSERT_TRUE(RemoveSysvId(kind, id));
    const int successor = Make(kind, key_);
    EXPECT_EQ(object.Remove().outcome, Removal::kNotThere);
    EXPECT_TRUE(HasSysvId(kind, successor));
  }
}

TEST_F(RemovingSysv, LeavesNoAttachOfItsOwnOnTheSegment) {
  const int id = Make(Kind::kSysvShm, key_);
  EXPECT_EQ(Registered(Kind::kSysvShm, SysvKeyName(key_)).Remove().bytes, 4096U);
  shmid_ds segment{};
  EXPECT_EQ(shmctl(id, IPC_STAT, &segment), -1);
}

}  // namespace
}  // namespace shmwarden
