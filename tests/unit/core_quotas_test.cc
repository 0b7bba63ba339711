// The bounds on what one process can register, and how the room comes back.
#include "schema/bounds.h"
#include "tests/unit/core_fixture.h"

namespace shmwarden {
namespace {

class Quota : public CoreFixture {
 protected:
  static constexpr size_t kNameBytes = 2048;

  static std::string LongName(size_t index) { return '/' + Hex(index, kNameBytes - 1); }

  // Uses up kMain's bytes of names, and leaves "/extra" waiting to be registered.
  void Fill() {
    for (size_t index = 0; index < limits::kNameBytesPerProcess / kNameBytes; ++index) {
      Create(kMain, LongName(index));
    }
    host_.Make("/extra");
  }
};

TEST_F(Quota, RefusesOneResourceTooMany) {
  host_.Make("/extra");
  op::Register message{.object = {Kind::kShm}};
  for (size_t index = 0; index < limits::kResourcesPerProcess; ++index) {
    message.object.name = '/' + Hex(index);
    message.identity = host_.Make(message.object.name);
    ASSERT_TRUE(Succeeded(core_->Apply(kMain, message, {})));
  }
  EXPECT_TRUE(FailedWith(Claim(kMain, "/extra"), kLimit, "process 100"));
}

TEST_F(Quota, RefusesNamesPastItsBytesAndStillServesOthers) {
  Fill();
  EXPECT_TRUE(FailedWith(Claim(kMain, "/extra"), kLimit, "8.0 MiB"));
  EXPECT_FALSE(IsListed("/extra"));
  EXPECT_TRUE(Succeeded(Claim(kStranger, "/extra")));
}

TEST_F(Quota, IsNotUsedUpByObjectsThatOthersHaveRemoved) {
  Fill();
  Unlink(LongName(0));
  EXPECT_TRUE(Succeeded(Claim(kMain, "/extra")));
}

TEST_F(Quota, KeepsWhatARefusedAttachWouldHaveHeld) {
  Fill();
  Create(kStranger, "/shared", Lifetime::kLastUser);
  EXPECT_FALSE(core_->Apply(kMain, About<op::Attach>("/shared"), {}).ok());
  Die(kStranger);
  EXPECT_EQ(Reclaim(), Lines{});
  EXPECT_EQ(RecordOf("/shared").doubt, Doubt::kRecordLost);
}

TEST_F(Quota, ComesBackWhenAnObjectIsGone) {
  Fill();
  Unlink(LongName(0));
  Unregister(kMain, LongName(0));
  EXPECT_TRUE(Succeeded(Claim(kMain, "/extra")));
}

TEST_F(Quota, IsNotChargedForWhatTheProcessAlreadyOwns) {
  Fill();
  EXPECT_TRUE(Succeeded(Claim(kMain, LongName(0))));
}

TEST_F(Quota, IsNotChargedForWhatTheProcessAlreadyHolds) {
  Create(kStranger, "/held", Lifetime::kLastUser);
  Attach(kMain, "/held");
  Fill();
  Attach(kMain, "/held");
  Die(kStranger);
  Detach(kMain, "/held");
  EXPECT_EQ(Reclaim(), Lines{});
}

TEST_F(Quota, CannotBePassedByATransfer) {
  Fill();
  Create(kStranger, "/gift");
  EXPECT_TRUE(FailedWith(core_->Transfer(kStranger, About<op::Transfer>("/gift"), kMain), kLimit));
  EXPECT_EQ(OwnerOf("/gift"), kStranger.pid);
}

TEST_F(Quota, ChargesHoldsAndOriginsAndGivesEveryByteBack) {
  Create(kStranger, "/held");
  Attach(kMain, "/held");
  host_.Make("/own");
  auto message = About<op::Register>("/own");
  message.origin = "a.py:1";
  Send(kMain, message);
  EXPECT_EQ(table().FindLive(kMain)->name_bytes, std::string("/held/owna.py:1").size());
  Unregister(kMain, "/held");
  Send(kMain, About<op::Forget>("/own"));
  EXPECT_EQ(table().FindLive(kMain)->name_bytes, 0U);
}

}  // namespace
}  // namespace shmwarden
