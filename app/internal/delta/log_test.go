package delta

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/holonomy-go/holonomy/ports"
)

// fourVersions ends with the files b and c.
func fourVersions(t *testing.T) testLog {
	return newLog(t, creation+add("a"), add("b"), remove("a"), add("c"))
}

func TestEachVersionHasItsFiles(t *testing.T) {
	l := newLog(t, creation, add("a")+add("b"), add("c")+remove("a"), remove("b")+remove("never-added"), add("a"),
		add("c")+remove("c"))
	for version, want := range []string{"0: ", "1: a b", "2: b c", "3: c", "4: a c", "5: a c"} {
		l.expect(at(int64(version)), want)
	}
	l.expect(nil, "5: a c")
	l.expectRefusal(at(6), ports.ErrInvalid, "no version 6; its newest is 5")
	l.expectRefusal(at(-1), ports.ErrInvalid, "no version -1")
}

func TestNoLogIsNoTable(t *testing.T) {
	if s := newLog(t).load(); s.Exists() {
		t.Errorf("got version %d", s.Version)
	}
}

func TestWhatDoesNotConcernAReaderIsPassedOver(t *testing.T) {
	l := newLog(t, `{"commitInfo": [1, {"timestamp": "noon"}]}`+"\r\n"+creation+"\n"+
		`{"cdc": {"path": "_change_data/x"}} {"later": 1}`+"\n"+
		`{"add": {"path": "a", "deletionVector": null, "stats": null, "tags": {"k": null}, "baseRowId": 4}}`,
		`{"later": {}}`)
	for _, name := range []string{
		fileOf(1, "crc"), "." + fileOf(1, "json.crc"), "." + fileOf(2, "json.5f0c.tmp"), fileOf(2, "json#1"),
		fileOf(0, fileOf(1, "compacted.json")), "_staged_commits/" + fileOf(2, "5f0c.json"), "2.json",
		"_commit_5f0c.json.tmp", "99999999999999999999.json",
	} {
		l.put(name, add("stray"))
	}
	l.expect(nil, "1: a")
}

func TestAGapInTheLogIsRefused(t *testing.T) {
	for _, gone := range []int{0, 1, 2} {
		l := fourVersions(t)
		l.put(fileOf(0, fileOf(2, "compacted.json")), creation+add("b"))
		l.deleteCommits(gone)
		l.expectRefusal(nil, ports.ErrCorrupt, fmt.Sprintf("version %d is not in its log", gone))
	}
	l := fourVersions(t)
	l.put("00999999999999999999.json", add("far"))
	l.expectRefusal(nil, ports.ErrCorrupt, "version 4 is not in its log")
	l.expect(at(3), "3: b c")
}

func TestACommitThatIsCutShortIsRefused(t *testing.T) {
	whole := strings.TrimSpace(add("SECRET"))
	for length := range len(whole) {
		_, err := parseCommit(strings.NewReader(whole[:length]), maxActions)
		expectError(t, err, ports.ErrCorrupt, "action 1")
	}
	l := newLog(t, creation, add("a")+whole[:20])
	l.expectRefusal(nil, ports.ErrCorrupt, "version 1: its action 2 is cut short")
}

func TestADamagedActionIsRefusedAndNotQuoted(t *testing.T) {
	for _, text := range []string{
		`SECRET`, `["SECRET"]`, `{"add": "SECRET"}`, `{"add": {"path": "a", "size": "SECRET"}}`,
		`{"add": {"path": "a", "stats": {"SECRET": 1}}}`, `{"add": {"size": 1}}`, `{"remove": {"file": "SECRET"}}`,
		"\x00\x00\x00", `{"commitInfo": ` + strings.Repeat("[", 20_000) + strings.Repeat("]", 20_000) + `}`,
	} {
		_, err := parseCommit(strings.NewReader(add("a")+text), maxActions)
		expectError(t, err, ports.ErrCorrupt, "action 2")
		if strings.Contains(fmt.Sprint(err), "SECRET") {
			t.Errorf("%v quotes the log", err)
		}
	}
}

func TestTheLimitsOfACommit(t *testing.T) {
	must(parseCommit(strings.NewReader("{} {}"), 2))
	_, err := parseCommit(strings.NewReader("{} {} {}"), 2)
	expectError(t, err, errors.ErrUnsupported, "limit of 2 actions")

	l := newLog(t, creation, "")
	if err := os.Truncate(l.path(fileOf(1, "json")), maxCommitBytes+1); err != nil {
		t.Fatal(err)
	}
	l.expectRefusal(nil, errors.ErrUnsupported, "version 1 is larger than the limit")
}

func TestALargeCommitIsNotReadAhead(t *testing.T) {
	padding := strings.Repeat(" ", smallCommitBytes)
	l := newLog(t, creation+add("a")+padding, remove("a")+add("b")+padding, add("c"))
	for _, err := range l.History(t.Context(), 2) {
		if _, fetched := l.Objects.Usage(); err != nil || fetched > smallCommitBytes {
			t.Errorf("got %v after %d bytes", err, fetched)
		}
		break
	}
	l.expect(nil, "2: b c")
	l.put(fileOf(1, "json"), padding+"{")
	l.expectRefusal(nil, ports.ErrCorrupt, "version 1")
}

func TestATableNeedsAProtocolAndASchema(t *testing.T) {
	for _, text := range []string{plainProtocol + add("a"), plainMetadata + add("a")} {
		newLog(t, text).expectRefusal(nil, ports.ErrCorrupt, "no protocol or no schema")
	}
	newLog(t, strings.Replace(creation, "parquet", "orc", 1)).expectRefusal(nil, errors.ErrUnsupported, `"orc"`)
}

func TestAReaderFeatureThatWeLackIsRefusedByName(t *testing.T) {
	const vector = `{"add": {"path": "a", "deletionVector": {"storageType": "u"}}}`
	for name, text := range map[string]string{
		"deletion vectors (deletionVectors)": needing("deletionVectors"),
		"column mapping (columnMapping)":     needing("columnMapping"),
		"V2 checkpoints":                     needing("v2Checkpoint"),
		"type widening":                      needing("typeWidening"),
		"catalogManaged":                     needing("catalogManaged"),
		`"new\x1b[2J"`:                       strings.ReplaceAll(needing("new?"), "?", `\u001b[2J`),
		"column mapping":                     `{"protocol": {"minReaderVersion": 2, "minWriterVersion": 5}}`,
		"reader version 4":                   `{"protocol": {"minReaderVersion": 4, "minWriterVersion": 7}}`,
		"deletion vectors":                   vector,
	} {
		l := newLog(t, creation+add("a"), text)
		l.expectRefusal(nil, errors.ErrUnsupported, name)
		l.expect(at(0), "0: a")
	}
}

func TestAWritersFeatureDoesNotStopAReader(t *testing.T) {
	for _, text := range []string{
		needing("timestampNtz"), needing("vacuumProtocolCheck"),
		`{"protocol": {"minReaderVersion": 1, "minWriterVersion": 7, "writerFeatures": ["rowTracking"]}}`,
		`{"protocol": {"minReaderVersion": 1, "minWriterVersion": 99}}`,
	} {
		newLog(t, creation+add("a"), text).expect(nil, "1: a")
	}
}

func TestRefreshFollowsTheLog(t *testing.T) {
	l := newLog(t, creation+add("a"))
	s := l.load()
	refresh := func(want string) {
		t.Helper()
		if err := l.Refresh(t.Context(), s); err != nil || summary(s) != want {
			t.Errorf("got %q and %v, want %q", summary(s), err, want)
		}
	}
	refresh("0: a")
	l.put(fileOf(1, "json"), add("b"))
	refresh("1: a b")
	l.putCheckpoint(5, "checkpoint.parquet", creation+add("e"))
	l.deleteCommits(0, 1)
	refresh("5: e")
}

func TestWhatRefreshHasRefusedStaysRefused(t *testing.T) {
	l := newLog(t, creation)
	s := l.load()
	l.put(fileOf(1, "json"), add("../other/a"))
	for range 2 {
		expectError(t, l.Refresh(t.Context(), s), ports.ErrInvalid, "outside the table")
	}
}

func TestHistoryEndsWhereTheLogWasCleaned(t *testing.T) {
	l := fourVersions(t)
	l.put(fileOf(3, "json"), `{"commitInfo": {"timestamp": 1234, "operationParameters": {"n": 1}}}`)
	l.deleteCommits(1)
	var versions []int64
	for commit, err := range l.History(t.Context(), 3) {
		versions = append(versions, must(commit, err).Version)
		if (commit.Time.UnixMilli() == 1234) != (commit.Version == 3) {
			t.Errorf("version %d has the time %v", commit.Version, commit.Time)
		}
	}
	if !slices.Equal(versions, []int64{3, 2}) {
		t.Errorf("got %v", versions)
	}
}

func TestOnlyOneRivalMakesAVersion(t *testing.T) {
	l := newLog(t, creation)
	first, second := l.load(), l.load()
	if err := l.Commit(t.Context(), first, Info{}, actionsIn(add("a")), true); err != nil {
		t.Fatal(err)
	}
	err := l.Commit(t.Context(), second, Info{}, actionsIn(add("b")), true)
	if !errors.Is(err, ErrConflict) || summary(first) != "1: a" || summary(second) != "0: " {
		t.Errorf("got %v, %q and %q", err, summary(first), summary(second))
	}
	l.expect(nil, "1: a")
}

func TestACommitIntoACleanedLogIsNotTakenForSuccess(t *testing.T) {
	l := newLog(t, creation)
	s := l.load()
	l.putCheckpoint(5, "checkpoint.parquet", creation+add("e"))
	l.deleteCommits(0)
	expectError(t, l.Commit(t.Context(), s, Info{}, actionsIn(add("a")), true), ErrUnknownOutcome, "cleaned")
}

func TestPathsAndTheirNames(t *testing.T) {
	const nowhere = ""
	for _, c := range []struct{ root, path, want string }{
		{"/lake/t/", "k=1/a.parquet", "k=1/a.parquet"},
		{"/lake/t/", "x=A%252FA/a%20b+c", "x=A%2FA/a b+c"},
		{"/lake/t/", "at=12:30/%C3%A9", "at=12:30/é"},
		{"/lake/t/", "..a/b..", "..a/b.."},
		{"/lake/t/", "/lake/t/a", "a"},
		{"/lake/t/", "file:/lake/t/a", "a"},
		{"/my lake/t/", "file:///my%20lake/t/a", "a"},
		{"s3://b/t/", "s3://b/t/k=1/a", "k=1/a"},
		{"s3://b/t/", "s3a://b/t/a", "a"},

		{"/lake/t/", "", nowhere},
		{"/lake/t/", ".", nowhere},
		{"/lake/t/", "..", nowhere},
		{"/lake/t/", "../u/a", nowhere},
		{"/lake/t/", "k=1/../../u/a", nowhere},
		{"/lake/t/", "%2E%2E%2Fu/a", nowhere},
		{"/lake/t/", `..\u\a`, nowhere},
		{"/lake/t/", "%2Flake/u/a", nowhere},
		{"/lake/t/", "a%00", nowhere},
		{"/lake/t/", "100%", nowhere},
		{"/lake/t/", "k=1/", nowhere},
		{"/lake/t/", "/lake/t2/a", nowhere},
		{"/lake/t/", "/lake/t/../u/a", nowhere},
		{"/lake/t/", "file:///lake/t//lake/u/a", nowhere},
		{"/lake/t/", "//host/lake/t/a", nowhere},
		{"/lake/t/", "s3://b/lake/t/a", nowhere},
		{"s3://b/t/", "s3://b2/t/a", nowhere},
		{"s3://b/t/", "/t/a", nowhere},
		{"s3://b/t/", "file:///t/a", nowhere},
	} {
		l := &Log{Root: must(ports.ParseLocation(c.root, ""))}
		name, isInside := l.NameOf(c.path)
		if isInside != (c.want != nowhere) || (isInside && name != c.want) {
			t.Errorf("%q in %s: got %q, %t", c.path, c.root, name, isInside)
		}
	}
}

func TestOneFileMayBeSpelledInSeveralWays(t *testing.T) {
	l := newLog(t, creation+add("a%20b")+add("k%3D1/c")+add("d"))
	l.put(fileOf(1, "json"), remove(l.Root.Join("a b").String())+remove("k=1/c"))
	l.expect(nil, "1: d")
}

func TestAFileOutsideIsRefusedForAsLongAsItCounts(t *testing.T) {
	const path = "s3://user:SECRET@other/a?signature=SECRET"
	l := newLog(t, creation+add(path)+add("b"), remove(path))
	l.expect(nil, "1: b")
	_, err := l.Load(t.Context(), Options{Version: at(0)})
	expectError(t, err, ports.ErrInvalid, `outside the table, "other/a"`)
}
