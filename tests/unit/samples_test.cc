// The files of earlier releases can still be read. If one of these fails, a stored format has
// changed: give it a new version, and leave the sample as it is.
#include <sys/mman.h>

#include <bit>

#include "common/sys/fd.h"
#include "common/sys/process.h"
#include "libclient/locks/queue.h"
#include "schema/journal_format.h"
#include "schema/lock_stamp.h"
#include "schema/stage_record.h"
#include "tests/unit/core_fixture.h"
#include "tests/unit/scratch.h"
#include "tests/unit/stored_rows.h"
#include "tracker/intake/journals.h"
#include "tracker/node/directory.h"
#include "tracker/node/saved_table.h"

namespace shmwarden {
namespace {

using Scheme = Identity::Scheme;

constexpr JobId kSampleJob = MakeJobId(4312, 0x9f3a01c2);
constexpr SystemTime kSampleTime = At(1'700'000'000s);
const op::Intend kIntent{.object = {Kind::kSem, "/next"}, .not_before = kSampleTime};

std::string CopyOfSample(const Scratch& scratch, const char* name) {
  return scratch.Write(name, ContentOf(Concat(SHMWARDEN_SAMPLES, '/', name)));
}

template <typename Row>
void ExpectRows(const std::vector<Row>& rows, const std::vector<Row>& expected) {
  ASSERT_EQ(rows.size(), expected.size());
  for (size_t at = 0; at < rows.size(); ++at) EXPECT_EQ(FieldsOf(rows[at]), FieldsOf(expected[at]));
}

class DatabaseOfFormat1 : public CoreFixture {
 protected:
  DatabaseOfFormat1() {
    store_ = Must(Store::Open(CopyOfSample(scratch_, "database-format-1.db")));
  }
  ~DatabaseOfFormat1() override { store_.reset(); }

  Scratch scratch_;
};

TEST_F(DatabaseOfFormat1, GivesEveryRowBack) {
  const StoredRows rows(*store_);
  ExpectRows(rows.jobs, {{kSampleJob, "train.py", false, true}});
  ExpectRows(rows.processes,
             {{1, {4312, 99}, "train.py", kSampleJob, 0xbeef, 7, Ending::kNone, kIntent},
              {2, {4313, 100}, "worker", kSampleJob, 0xcafe, 7, Ending::kDied}});
  ExpectRows(rows.resources, {{3,
                               "/frames",
                               "train.py:12",
                               {1, 2, 3, Scheme::kHandle},
                               1,
                               kSampleJob,
                               kSampleTime,
                               0,
                               Kind::kShm,
                               {Lifetime::kCreator, true, true},
                               true,
                               false},
                              {4,
                               "/batch-\xff",
                               "",
                               {4, 5, 6, Scheme::kInode},
                               2,
                               kSampleJob,
                               kSampleTime,
                               0,
                               Kind::kShm,
                               {Lifetime::kJob},
                               true,
                               false},
                              {5,
                               "0x00001f90",
                               "",
                               {7, 8, 9, Scheme::kSysv},
                               2,
                               kSampleJob,
                               kSampleTime,
                               0,
                               Kind::kSysvShm,
                               {Lifetime::kLastUser},
                               false,
                               true},
                              {6,
                               "/tmp/joblib",
                               "",
                               {},
                               1,
                               kSampleJob,
                               kSampleTime,
                               2,
                               Kind::kDir,
                               {.lifetime = Lifetime::kCreator, .counted = true},
                               false,
                               false},
                              {7,
                               "/mp-due",
                               "",
                               {10, 11, 12, Scheme::kHandle},
                               2,
                               kSampleJob,
                               kSampleTime,
                               0,
                               Kind::kSem,
                               {Lifetime::kCreator},
                               true,
                               false}});
  ExpectRows(rows.holds, {{1, 4, 2}});
  ExpectRows(Must(store_->History({.limit = 9})),
             {{1, kSampleTime, Kind::kFile, "/tmp/gpu.lock", 64, 4000, "old.py", MakeJobId(4000, 1),
               6, Lifetime::kJob, Cause::kJobEnded, 4001, "old.py:3"}});
  EXPECT_EQ(rows.cursors, (Cursors{{"4312-99-beef-0", 1920}}));
}

TEST_F(DatabaseOfFormat1, LetsTheCoreFinishWhatWasDueAndCommit) {
  host_.objects["/mp-due"].identity = {10, 11, 12, Scheme::kHandle};
  Restart();
  EXPECT_EQ(host_.watched, (std::set<ProcessKey>{{4312, 99}}));
  EXPECT_EQ(core_->CountDue(), 1U);
  EXPECT_EQ(Reclaim(), Lines{"/mp-due owner-died"});
  Commit();
  EXPECT_EQ(StoredRows(*store_).resources.size(), 4U);
}

class JournalOfFormat1 : public testing::Test {
 protected:
  void SetUp() override {
    if (std::endian::native != std::endian::little) GTEST_SKIP() << "the sample is little-endian";
    const Fd file = Open(CopyOfSample(scratch_, "journal-format-1.bin"), O_RDONLY);
    mapping_ = Mapping(file.get(), journal::kHeaderBytes + kCapacity, PROT_READ);
    ASSERT_TRUE(mapping_);
  }
  const journal::Header& header() { return *reinterpret_cast<journal::Header*>(mapping_.data()); }

  static constexpr size_t kCapacity = 1024;
  Scratch scratch_;
  Mapping mapping_;
};

class JournalOfFormat2 : public testing::Test {
 protected:
  static constexpr const char* kLeaf = "7-8-9-10";

  void SetUp() override {
    ASSERT_TRUE(directory_.Rename("journal-format-2.bin", kLeaf));
    journals_.AddAll();
  }

  Records Read() {
    Records records;
    Cursors cursors;
    journals_.Read(kNever, records, cursors);
    return records;
  }

  const Scratch scratch_;
  const OwnedDir directory_ =
      Must(OwnedDir::Open(ParentOf(CopyOfSample(scratch_, "journal-format-2.bin"))));
  MountViews views_{MountViews::kOfAnotherScope};
  Journals journals_{directory_, views_};
};

TEST_F(JournalOfFormat2, IsReadByTheTracker) {
  const Records records = Read();

  EXPECT_TRUE(records.lost_by.empty());
  ASSERT_EQ(records.entries.size(), 3U);
  EXPECT_TRUE(std::get<op::Join>(records.entries[0].change).whole_tree);
  const auto& create = std::get<op::Register>(records.entries[1].change);
  EXPECT_EQ(create.object, (ObjectName{Kind::kShm, "/a"}));
  EXPECT_EQ(create.terms, (Terms{.lifetime = Lifetime::kJob, .seen = true}));
  EXPECT_EQ(std::get<op::Attach>(records.entries[2].change).object.name, "/old");
}

TEST_F(JournalOfFormat2, ThatIsCutWhileItIsMappedCountsAsLostRecords) {
  ASSERT_EQ(truncate(directory_.PathOf(kLeaf).c_str(), 0), 0);
  const Records records = Read();

  EXPECT_TRUE(records.entries.empty());
  EXPECT_EQ(records.lost_by, std::vector{(ProcessKey{7, 8})});
}

TEST_F(JournalOfFormat1, HasItsHeaderAndTheCreateUnderWay) {
  EXPECT_EQ(header().magic, journal::kMagic);
  EXPECT_EQ(header().version, 1U);
  EXPECT_EQ(header().capacity, kCapacity);
  EXPECT_EQ(header().flags, journal::kLockShowsLife);
  EXPECT_EQ(header().job, kSampleJob);
  EXPECT_EQ(header().tail, 1920U);
  EXPECT_EQ(journal::DecodeIntent({header().intent.data(), header().intent_bytes}), kIntent);
}

TEST_F(JournalOfFormat1, GivesEveryRecordBackInOrder) {
  const std::vector<Change> expected{
      op::Join{"train.py", kSampleJob, 0xbeef, 7, true, true},
      op::Register{
          .object = {Kind::kShm, "/frames"},
          .identity = {1, 2, 3, Scheme::kHandle},
          .terms = {.lifetime = Lifetime::kCreator, .follows_fork = true, .ends_at_exec = true},
          .made = true,
          .origin = "train.py:12"},
      op::Attach{{Kind::kSem, "/mp-\xff"}, {4, 5, 6, Scheme::kInode}},
      op::Register{.object = {Kind::kDir, "/tmp/joblib"},
                   .terms = {.lifetime = Lifetime::kJob, .counted = true},
                   .or_attach = true,
                   .expected = true,
                   .not_before = kSampleTime},
      op::Adopt{{Kind::kSysvShm, "0x00001f90"}, {7, 8, 9, Scheme::kSysv}, {Lifetime::kLastUser}},
      op::ShareAll{},
      op::CountDown{{Kind::kFile, "/tmp/joblib/a"}},
      op::Forget{{Kind::kSysvSem, "id:17"}},
      op::Detach{{Kind::kShm, "/frames"}}};
  const journal::Ring ring{{mapping_.data() + journal::kHeaderBytes, kCapacity}, kCapacity};
  uint64_t position = header().tail;
  SteadyTime time;
  for (const Change& change : expected) {
    const journal::Record record = ring.Read(position, header().head).value();
    EXPECT_EQ(record.time, time += 1us);
    EXPECT_EQ(record.change, change) << Nanoseconds(time);
    position += record.bytes;
  }
  EXPECT_EQ(position, header().head);
}

TEST(LockStampOfFormat1, ReadsWholeAndNotAtAllOnceItIsCut) {
  const std::string text = ContentOf(SHMWARDEN_SAMPLES "/lock-stamp-format-1.txt");
  const LockStamp stamp{"gpu-7",    "5d0c",         "41f2",           4026531836,
                        4026531834, {4312, 981233}, "python train.py"};
  EXPECT_EQ(ParseLockStamp(text), stamp);
  EXPECT_EQ(ParseLockStamp(text + "later key\n"), stamp);
  EXPECT_EQ(ParseLockStamp(ToText(stamp)), stamp);
  EXPECT_FALSE(ParseLockStamp(text.substr(0, text.find("233"))));
}

TEST(TicketOfFormat1, HasAWishAndAKernelLock) {
  const std::string text = ContentOf(SHMWARDEN_SAMPLES "/lock-ticket-format-1.txt");
  const LockStamp stamp = ParseLockStamp(text).value_or(LockStamp{});
  EXPECT_EQ(stamp.locked_on, 66306);
  EXPECT_EQ(stamp.wish, (Wish{{LockKey("/tmp/pick-0."), LockKey("/tmp/pick-1.")}, 1, 2}));
  EXPECT_EQ(ToText(stamp), text);
}

TEST(StageRecordOfFormat1, ReadsWholeAndNotAtAllOnceItIsCut) {
  const std::string text = ContentOf(SHMWARDEN_SAMPLES "/stage-record-format-1.txt");
  const StageRecord record = ParseStageRecord(text + "later key\n").value_or(StageRecord{});
  EXPECT_EQ(record.copy.scheme, Scheme::kHandle);
  EXPECT_EQ(record.source, "/data/images");
  EXPECT_EQ(ToText(record), text);
  EXPECT_FALSE(ParseStageRecord(text.substr(0, text.size() - 1)));
}

// The file holds only for the namespaces that it names, so the copy gets ours.
TEST(MakersOfFormat1, GiveEachObjectItsMakerAndWhyItIsSpared) {
  std::string text = ContentOf(SHMWARDEN_SAMPLES "/makers-format-1.jsonl");
  const std::string_view theirs = "4026531836 4026531835 4026531834";
  text.replace(text.find(theirs), theirs.size(),
               Concat(NamespaceId("pid"), ' ', NamespaceId("cgroup"), ' ', NamespaceId("time")));
  const Scratch scratch;
  const Result<OwnedDir> directory =
      OwnedDir::Open(std::string(ParentOf(scratch.Write(node_file::kRecords, text))));
  ASSERT_TRUE(directory.ok());
  JobCgroups no_jobs({});
  SavedTable saved(*directory, no_jobs);
  EXPECT_EQ(saved.whole_until(), kSampleTime);

  const Identity of_frames{.high = 5, .low = 6, .scheme = Scheme::kHandle};
  const Identity of_ckpt{.high = 7, .low = 8, .scheme = Scheme::kHandle};
  const NodeObject* frames = saved.Recall("frames", of_frames);
  const NodeObject* ckpt = saved.Recall("ckpt", of_ckpt);
  ASSERT_TRUE(frames != nullptr && ckpt != nullptr);
  const MakerFacts maker{{4312, 981233}, 1000, "python train.py", {8123, 2}, "train.service"};
  EXPECT_EQ(frames->maker->facts, maker);
  EXPECT_EQ(frames->spared(), Spared::kOutsideJobs);
  EXPECT_EQ(ckpt->spared(), Spared::kKept);
  EXPECT_EQ(saved.Recall("frames", of_ckpt), nullptr);
}

}  // namespace
}  // namespace shmwarden
