package delta

import (
	"bytes"
	"errors"
	"math"
	"os"
	"path"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/scalar"
	"github.com/holonomy-go/holonomy/ports"
)

// expectKnownKind fails for an error that blames anything but the table.
func expectKnownKind(t *testing.T, err error) {
	t.Helper()
	if !errors.Is(err, ports.ErrCorrupt) && !errors.Is(err, ports.ErrInvalid) &&
		!errors.Is(err, errors.ErrUnsupported) {
		t.Fatalf("got %v", err)
	}
}

func expectInside(t *testing.T, root ports.Location, name string) {
	t.Helper()
	if at := root.Join(name).Path; at != path.Clean(at) || !strings.HasPrefix(at, root.Path) {
		t.Fatalf("%q is not below %s", name, root)
	}
}

func FuzzCommit(f *testing.F) {
	f.Add(creation + add("k=1/a%20b") + remove("c") + add("file:///lake/t/d") + `{"commitInfo": {"timestamp": 1}}`)
	f.Add(needing("timestampNtz") + plainMetadata + `{"txn": {"appId": "a", "version": 1}}
		{"domainMetadata": {"domain": "d", "configuration": "{}", "removed": false}}` + add("../a"))
	l := &Log{Root: ports.Location{Scheme: "file", Path: "/lake/t/"}}
	f.Fuzz(func(t *testing.T, text string) {
		actions, err := parseCommit(strings.NewReader(text), maxActions)
		s := newState()
		if err == nil {
			l.advance(s, Commit{Actions: actions})
			err = l.check(s)
		}
		if err != nil {
			expectKnownKind(t, err)
			return
		}
		for name := range s.Files {
			expectInside(t, l.Root, name)
		}
		InfoOf(actions)
		_ = s.CheckWritable()
		written := must(formatCommit(actions))
		if again := must(formatCommit(actionsIn(string(written)))); !bytes.Equal(written, again) {
			t.Fatalf("%s came back as %s", written, again)
		}
	})
}

func FuzzPath(f *testing.F) {
	for _, seed := range []string{"k=a%2Fb/c d+é", "s3://b/t/a", "%2e%2e/a", "a:/b", "a?b#c"} {
		f.Add(seed)
	}
	l := &Log{Root: ports.Location{Scheme: "s3", Host: "b", Path: "/t/"}}
	f.Fuzz(func(t *testing.T, reference string) {
		name, isInside := l.NameOf(reference)
		if !isInside {
			return
		}
		expectInside(t, l.Root, name)
		if again, _ := l.NameOf(PathOf(name)); again != name {
			t.Fatalf("%q came back as %q", name, again)
		}
	})
}

func FuzzSchema(f *testing.F) {
	for theirs := range types {
		f.Add(structOf(field("c", theirs)))
	}
	f.Fuzz(func(t *testing.T, schema string) {
		columns, err := Metadata{Schema: schema}.Columns()
		if err != nil {
			expectKnownKind(t, err)
			return
		}
		again, err := must(Head{}.WithColumns(columns)).Metadata.Columns()
		if diff := cmp.Diff(columns, again); err != nil || diff != "" {
			t.Fatal(err, diff)
		}
	})
}

func plainColumns() []contract.Column {
	columns := []contract.Column{columnOfType("decimal(9,2)"), columnOfType("decimal(38,38)")}
	for name := range primitives {
		columns = append(columns, columnOfType(name))
	}
	return columns
}

func FuzzStats(f *testing.F) {
	f.Add(`{"numRecords": 2, "minValues": {"c": -1.5e1}, "maxValues": {"c": 7}, "nullCount": {"c": 0}}`)
	f.Add(`{"minValues": {"c": "2026-01-01"}, "maxValues": {"c": "2026-01-01T00:00:00.000+01:00"}}`)
	columns := plainColumns()
	f.Fuzz(func(t *testing.T, text string) {
		stats := (&Add{Stats: &text}).ParseStats()
		for _, c := range columns {
			bounds := stats.Of(contract.Path{"c"}, c.Type).Bounds
			if bounds.Min == nil && bounds.Max == nil {
				continue
			}
			if math.IsNaN(bounds.Min.Float+bounds.Max.Float) || scalar.Compare(*bounds.Min, *bounds.Max) > 0 {
				t.Fatalf("%s: got %v to %v", c.Type, bounds.Min, bounds.Max)
			}
		}
	})
}

func FuzzPartitionValue(f *testing.F) {
	for _, seed := range []string{"-1", "1.5E2", "NaN", "true", "2026-01-31", "2026-01-31 01:02:03.000004"} {
		f.Add(seed)
	}
	columns := plainColumns()
	f.Fuzz(func(t *testing.T, text string) {
		for _, c := range columns {
			value, err := ParsePartitionValue(c, &text)
			var written *string
			if err == nil {
				written, err = FormatPartitionValue(c, value)
			}
			if err != nil {
				expectKnownKind(t, err)
				continue
			}
			if again := must(ParsePartitionValue(c, written)); value != nil && scalar.Compare(*value, *again) != 0 {
				t.Fatalf("%s: %v came back as %v", c.Type, value, again)
			}
		}
	})
}

func FuzzCheckpoint(f *testing.F) {
	l := newLog(f)
	l.putCheckpoint(1, classic, creation+add("a")+remove("b"))
	f.Add(string(must(os.ReadFile(l.path(fileOf(1, classic))))))
	// This one's pages have no checksums, so a changed byte reaches the rows.
	f.Add(theirCheckpoint(theirColumns,
		theirCreation+`{"add": {"path": "k=v/a", "size": 5, "partitionValues": [{"key": "k", "value": "v"}]}}`))
	f.Fuzz(func(t *testing.T, content string) {
		testLog{l.Log, t}.put(fileOf(1, classic), content)
		s, err := l.Load(t.Context(), Options{})
		if err != nil {
			expectKnownKind(t, err)
			return
		}
		for name := range s.Files {
			expectInside(t, l.Root, name)
		}
	})
}
