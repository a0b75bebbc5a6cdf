package jobstate

import (
	"errors"
	"os"
	"testing"

	"github.com/holonomy-go/holonomy/ports"
)

func dirAt(t testing.TB, uri string) ports.Location {
	t.Helper()
	at, err := ports.ParseLocation(uri, "")
	if err != nil {
		t.Fatal(err)
	}
	return at.Join("")
}

func goldenNote(t testing.TB) []byte {
	t.Helper()
	text, err := os.ReadFile("testdata/quarantine1.json")
	if err != nil {
		t.Fatal(err)
	}
	return text
}

// TestGoldenQuarantineNote reads and writes a note of format 1. Never rewrite it.
func TestGoldenQuarantineNote(t *testing.T) {
	target, quarantine := dirAt(t, "/srv/jobs/lake/t"), dirAt(t, "/srv/jobs/bad rows")
	at, text := NoteQuarantine(target, quarantine, "./bad rows")
	if at != target.Join("_holonomy/quarantines/d289488809084558.json") || string(text) != string(goldenNote(t)) {
		t.Errorf("got %s at %s", text, at)
	}
	note, err := parseQuarantineNote(goldenNote(t), at)
	if err != nil || note.LocationFor(target) != quarantine {
		t.Errorf("got %+v and %v", note, err)
	}
}

func TestWhereANoteLeads(t *testing.T) {
	for _, c := range []struct {
		name, quarantine, then, now, want string
		isSure                            bool
	}{
		{"./bad", "/a/bad", "/a/t", "/a/t", "/a/bad", true},
		{"./bad", "/a/bad", "/a/t", "/b/c/t", "/b/c/bad", false},
		{"./50% #1", "/a/50% #1", "/a/t?", "/a/t?", "/a/50% #1", true},
		{"file:///a/bad", "/a/bad", "/a/t", "/b/t", "/a/bad", false},
		{"s3://b/bad", "s3://b/bad", "s3://b/t", "s3://b/t", "s3://b/bad", true},
		{"./bad", "/a/bad", "s3://b/t", "s3://b/t", "/a/bad", false},
	} {
		at, text := NoteQuarantine(dirAt(t, c.then), dirAt(t, c.quarantine), c.name)
		note, err := parseQuarantineNote(text, at)
		now := dirAt(t, c.now)
		if err != nil || note.LocationFor(now) != dirAt(t, c.want) || note.IsSureOf(now) != c.isSure {
			t.Errorf("%+v gave %s, %v and %v", c, note.LocationFor(now), note.IsSureOf(now), err)
		}
	}
}

var unsoundNotes = map[string]error{
	``:   ports.ErrCorrupt,
	`{}`: ports.ErrCorrupt,
	`{"format":1,"quarantine_at":"bad","target_at":"file:///t/"}`: ports.ErrCorrupt,
	`{"format":2,"quarantine_at":["a","b"]}`:                      errors.ErrUnsupported,
}

func TestUnsoundNotes(t *testing.T) {
	for text, want := range unsoundNotes {
		if _, err := parseQuarantineNote([]byte(text), dirAt(t, "/t")); !errors.Is(err, want) {
			t.Errorf("%s gave %v, want %v", text, err, want)
		}
	}
}

func FuzzQuarantineNote(f *testing.F) {
	f.Add(goldenNote(f))
	for text := range unsoundNotes {
		f.Add([]byte(text))
	}
	target := dirAt(f, "/moved/t")
	f.Fuzz(func(t *testing.T, text []byte) {
		note, err := parseQuarantineNote(text, target)
		if errors.Is(err, ports.ErrCorrupt) || errors.Is(err, errors.ErrUnsupported) {
			return
		}
		dir := note.LocationFor(target)
		if err != nil || !dir.IsDir() || dirAt(t, dir.String()) != dir {
			t.Errorf("got %#v and %v", dir, err)
		}
	})
}

func TestAFileNamesItsAttemptBeforeAndAfterItsMove(t *testing.T) {
	for name, want := range map[string]string{
		"_holonomy/staging/0123456789abcdef/3-abcdefgh2345-0":     "abcdefgh2345",
		"_holonomy/staging/0123456789abcdef-0/3-abcdefgh2345-bad": "abcdefgh2345",
		"k=1/part-01234567-3-abcdefgh2345-00000.parquet":          "abcdefgh2345",
		"part-01234567-3-abcdefgh2345.parquet":                    "abcdefgh2345",
		"k=1/part-00000-5f0c.snappy.parquet":                      "",
	} {
		if got := AttemptOf(name); got != want {
			t.Errorf("%s is of attempt %q, want %q", name, got, want)
		}
	}
}
