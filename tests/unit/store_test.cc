// What is committed comes back, and a file that cannot be used is refused.
#include <unistd.h>

#include "common/base/text.h"
#include "schema/migrations.h"
#include "tests/unit/scratch.h"
#include "tests/unit/stored_rows.h"

namespace shmwarden {
namespace {

const JobRow kJob{MakeJobId(100, 0xfffffffe), "train.py \xff", true};
const ProcessRow kProcess{1,
                          {100, 77},
                          "train.py",
                          kJob.id,
                          UINT64_MAX,
                          uint64_t{1} << 63,
                          Ending::kExec,
                          op::Intend{.object = {Kind::kSem, "/next"}, .not_before = At(5ns)}};
const ResourceRow kResource{2,          "/frames",
                            "a.py:3",   {UINT64_MAX, 2, 3, Identity::Scheme::kHandle},
                            1,          kJob.id,
                            At(9s),     4,
                            Kind::kShm, {.lifetime = Lifetime::kLastUser, .counted = true},
                            true,       true};
const HoldRow kHold{1, 2, 3};

class StoreFile : public testing::Test {
 protected:
  std::unique_ptr<Store> Open() { return Must(Store::Open(path_)); }
  StoredRows Reload() { return StoredRows(*Open()); }
  void Commit(const Batch& batch) { ASSERT_TRUE(Succeeded(Open()->Commit(batch))); }
  void Execute(const std::string& sql) {
    ASSERT_TRUE(Succeeded(Must(Database::Open(path_)).Execute(sql)));
  }
  void Fill() {
    Commit({.processes = {&kProcess},
            .jobs = {&kJob},
            .resources = {&kResource},
            .holds = {kHold},
            .cursors = {{"100-77-1-0", 4096}}});
  }

  Scratch scratch_;
  std::string path_ = scratch_.Path("state.db");
};

TEST_F(StoreFile, GivesEveryFieldBackAfterReopening) {
  Fill();
  const StoredRows rows = Reload();
  EXPECT_EQ(FieldsOf(rows.jobs.at(0)), FieldsOf(kJob));
  EXPECT_EQ(FieldsOf(rows.processes.at(0)), FieldsOf(kProcess));
  EXPECT_EQ(FieldsOf(rows.resources.at(0)), FieldsOf(kResource));
  EXPECT_EQ(FieldsOf(rows.holds.at(0)), FieldsOf(kHold));
  EXPECT_EQ(rows.cursors, (Cursors{{"100-77-1-0", 4096}}));
}

TEST_F(StoreFile, ErasesRowsOfEveryTable) {
  Fill();
  Commit({.erasures = {{Erasure::kJob, kJob.id}, {Erasure::kProcess, 1}, {Erasure::kResource, 2}},
          .holds = {{1, 2, 0}},
          .cursors = {{"100-77-1-0", 0}}});
  const StoredRows rows = Reload();
  EXPECT_TRUE(rows.jobs.empty() && rows.processes.empty() && rows.resources.empty());
  EXPECT_TRUE(rows.holds.empty() && rows.cursors.empty());
}

TEST_F(StoreFile, AppliesErasuresBeforeTheRowsOfTheSameBatch) {
  Fill();
  Commit({.erasures = {{Erasure::kJob, kJob.id}}, .jobs = {&kJob}});
  EXPECT_EQ(Reload().jobs.size(), 1U);
}

TEST_F(StoreFile, CommitsNothingOfABatchThatFailsAndThenGoesOn) {
  Commit({});
  Execute("CREATE TRIGGER refuse BEFORE INSERT ON holds BEGIN SELECT RAISE(ABORT, 'no'); END");
  const auto store = Open();
  EXPECT_TRUE(FailedWith(store->Commit({.jobs = {&kJob}, .holds = {kHold}}), kStorage));
  EXPECT_TRUE(StoredRows(*store).jobs.empty());
  EXPECT_TRUE(Succeeded(store->Commit({.jobs = {&kJob}})));
}

TEST_F(StoreFile, TreatsNamesAsBytes) {
  for (const char* name : {"/'); DROP TABLE resources; --", "/\xff\xfe\xc0", "/%_\"\n?1"}) {
    ResourceRow resource = kResource;
    resource.name = name;
    resource.origin = Concat(name, '\0', name);
    Commit({.resources = {&resource}, .history = {{.kind = Kind::kShm, .name = name}}});
    EXPECT_EQ(FieldsOf(Reload().resources.at(0)), FieldsOf(resource));
    EXPECT_EQ(Must(Open()->History({.limit = 9, .name = name})).size(), 1U);
  }
}

TEST_F(StoreFile, FromANewerReleaseIsRefusedAndLeftByteForByte) {
  Fill();
  Execute(Concat("PRAGMA user_version=", kMigrations.size() + 1));
  const std::string database = ContentOf(path_);
  const std::string log = ContentOf(path_ + "-wal");
  EXPECT_TRUE(FailedWith(Store::Open(path_), kTooNew, "upgrade shmwarden"));
  EXPECT_TRUE(ContentOf(path_) == database);
  EXPECT_TRUE(ContentOf(path_ + "-wal") == log);
}

TEST_F(StoreFile, FromANewerReleaseKeepsItsOwnJournalMode) {
  Execute("CREATE TABLE future (x); PRAGMA user_version=1000");
  const std::string database = ContentOf(path_);
  EXPECT_TRUE(FailedWith(Store::Open(path_), kTooNew, "format 1000"));
  EXPECT_TRUE(ContentOf(path_) == database);
}

TEST_F(StoreFile, ThatIsNoDatabaseIsCorrupt) {
  scratch_.Write("state.db", std::string(8192, 'x'));
  EXPECT_TRUE(FailedWith(Store::Open(path_), kCorrupt));
}

TEST_F(StoreFile, ThatLacksATableIsCorrupt) {
  Fill();
  Execute("DROP TABLE holds");
  EXPECT_TRUE(FailedWith(Store::Open(path_), kCorrupt, "holds"));
}

TEST_F(StoreFile, WithDamagedPagesIsCorruptWhenLoaded) {
  Fill();
  Execute("PRAGMA wal_checkpoint(TRUNCATE)");
  const size_t page = Must(Must(Database::Open(path_)).Pragma("page_size"));
  const std::string whole = ContentOf(path_);
  scratch_.Write("state.db", whole.substr(0, page) + std::string(whole.size() - page, 'x'));
  StoredRows sink(*Must(Store::Open(Store::kInMemory)));
  EXPECT_TRUE(FailedWith(Open()->Load(sink), kCorrupt));
}

TEST_F(StoreFile, InAMissingDirectoryIsNotTakenForCorrupt) {
  EXPECT_TRUE(FailedWith(Store::Open(scratch_.Path("missing/state.db")), kStorage));
}

TEST_F(StoreFile, MarksAResourceThatCannotBeReadAsInvalid) {
  for (const char* damage : {"kind='pipe'", "lifetime='soon'", "identity='?'", "name='/a/b'"}) {
    Fill();
    Execute(Concat("UPDATE resources SET ", damage));
    EXPECT_EQ(Reload().resources.at(0).kind, Kind::kNone) << damage;
  }
}

TEST_F(StoreFile, DoesNotTakeAnEndingThatCannotBeReadForADeath) {
  Fill();
  Execute("UPDATE processes SET ending=77");
  EXPECT_EQ(Reload().processes.at(0).ending, Ending::kNone);
}

TEST_F(StoreFile, NoticesThatItWasDeletedAndCanBeCopiedToANewOne) {
  Fill();
  const auto store = Open();
  EXPECT_FALSE(store->HasMoved());
  ASSERT_EQ(unlink(path_.c_str()), 0);
  EXPECT_TRUE(store->HasMoved());
  path_ = scratch_.Path("new.db");
  EXPECT_TRUE(Succeeded(Open()->CopyFrom(*store)));
  EXPECT_EQ(FieldsOf(Reload().resources.at(0)), FieldsOf(kResource));
}

}  // namespace
}  // namespace shmwarden
