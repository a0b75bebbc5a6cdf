//go:build unix

package flight_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/holonomy-go/holonomy/adapters/flight"
	"github.com/holonomy-go/holonomy/adapters/storage/file"
	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/ports"
)

// servePlain returns a function that connects, and one that stops the server and waits for it.
func servePlain(t *testing.T, engine *app.Engine) (connect func() *net.UnixConn, stop func()) {
	dir := must(os.MkdirTemp("", "plain")) //nolint:usetesting // a test's own is too long for a socket
	address := &net.UnixAddr{Name: filepath.Join(dir, "s"), Net: "unix"}
	listener, served := must(net.ListenUnix("unix", address)), make(chan struct{})
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		defer close(served)
		if err := flight.ServePlain(ctx, engine, listener); err != nil {
			t.Error(err)
		}
	}()
	stop = func() { cancel(); <-served }
	t.Cleanup(func() { stop(); _, _ = engine.Close(), os.RemoveAll(dir) })
	return func() *net.UnixConn {
		conn := must(net.DialUnix("unix", nil, address))
		t.Cleanup(func() { _ = conn.Close() })
		if got := must(io.ReadAll(io.LimitReader(conn, 16))); string(got) != "holonomy plain 1" {
			t.Fatalf("the greeting is %q", got)
		}
		return conn
	}, stop
}

func frame(marker, text string) string {
	return string(binary.LittleEndian.AppendUint32([]byte(marker), uint32(len(text)))) + text
}

func nextNote(t *testing.T, from io.Reader) string {
	prefix := must(io.ReadAll(io.LimitReader(from, 8)))
	if len(prefix) < 8 || string(prefix[:4]) != "NOTE" {
		t.Fatalf("got %q in place of a note", prefix)
	}
	return string(must(io.ReadAll(io.LimitReader(from, int64(binary.LittleEndian.Uint32(prefix[4:]))))))
}

// oneRow is a whole IPC stream.
func oneRow() string {
	schema := arrow.NewSchema([]arrow.Field{{Name: "email", Type: arrow.BinaryTypes.String}}, nil)
	batch, _, _ := array.RecordFromJSON(memory.DefaultAllocator, schema, strings.NewReader(`[{"email": "a@b"}]`))
	var stream bytes.Buffer
	w := ipc.NewWriter(&stream, ipc.WithSchema(schema))
	_, _ = w.Write(batch), w.Close()
	return stream.String()
}

// putPlain sends one row, and waits until the server has taken it.
func putPlain(t *testing.T, conn net.Conn, dir string) {
	request := must(json.Marshal(map[string]string{
		"dir": dir, "target": "a.parquet",
		"contract": `{"name": "c", "columns": [{"name": "email", "type": "string", "tags": ["pii"]}]}`,
	}))
	must(io.WriteString(conn, frame("PUT ", string(request))+oneRow()+frame("NOTE", "sync")))
	if note := nextNote(t, conn); note != "{}" {
		t.Fatal("the batch was not taken:", note)
	}
}

func TestAPlainWriteIsReadBack(t *testing.T) {
	connect, _ := servePlain(t, newEngine(t))
	dir, writing, reading := t.TempDir(), connect(), connect()
	putPlain(t, writing, dir)
	must(io.WriteString(writing, frame("NOTE", "commit")))
	if note := nextNote(t, writing); !strings.Contains(note, `"rows":1`) {
		t.Fatal(note)
	}
	request := must(json.Marshal(map[string]string{"dir": dir, "source": "a.parquet"}))
	must(io.WriteString(reading, frame("GET ", string(request))))
	first := nextNote(t, reading)
	rows := must(ipc.NewReader(reading))
	if !rows.Next() || rows.RecordBatch().Column(0).ValueStr(0) != "a@b" || rows.Next() {
		t.Error("the row did not come back:", rows.Err())
	}
	if last := nextNote(t, reading); first != "{}" || last != "{}" {
		t.Errorf("the notes are %s and %s", first, last)
	}
}

func TestAPlainWriteWithNoCommitLeavesNothing(t *testing.T) {
	row := oneRow()
	for name, c := range map[string]struct{ last, kind string }{
		"a plain end":       {"", "aborted"},
		"a mistyped word":   {frame("NOTE", "Commit"), "invalid"},
		"an unknown marker": {frame("PUT ", "commit"), "invalid"},
		"garbage":           {frame("\xff\xff\xff\xff", "garbage"), "invalid"},
		"a huge frame":      {"NOTE\xff\xff\xff\xff", "invalid"},
		"a cut batch":       {row[:len(row)-9], "other"},
		"a cut commit":      {frame("NOTE", "commit!")[:14], "other"},
	} {
		connect, _ := servePlain(t, newEngine(t))
		dir, conn := t.TempDir(), connect()
		putPlain(t, conn, dir)
		must(io.WriteString(conn, c.last))
		_ = conn.CloseWrite() // the server may have hung up
		note := nextNote(t, conn)
		if files := must(os.ReadDir(dir)); !strings.Contains(note, `"kind":"`+c.kind) || len(files) > 0 {
			t.Errorf("%s: got %s and %v", name, note, files)
		}
	}
}

func TestALongRefusalReachesAClientThatIsStillSending(t *testing.T) {
	connect, _ := servePlain(t, newEngine(t))
	conn, long := connect(), strings.Repeat("x", 10<<20) // more than a socket holds
	_ = conn.SetDeadline(time.Now().Add(20 * time.Second))
	_, _ = io.WriteString(conn, frame("PUT ", `{"`+long+`": 1}`)+long)
	if note := nextNote(t, conn); !strings.Contains(note, long) {
		t.Errorf("the note has only %d bytes", len(note))
	}
}

func TestStoppingAbortsPlainWrites(t *testing.T) {
	connect, stop := servePlain(t, newEngine(t))
	dir := t.TempDir()
	putPlain(t, connect(), dir)
	if stop(); len(must(os.ReadDir(dir))) > 0 {
		t.Error("a file is left")
	}
}

// A stuckStore answers no read. It tells when one begins, and when that is cancelled.
type stuckStore struct {
	ports.ObjectStore
	events chan struct{}
}

func (s stuckStore) ReadTail(ctx context.Context, at ports.Location, n int64) (ports.Object, []byte, error) {
	if filepath.Base(at.Path) != "stuck.parquet" {
		return s.ObjectStore.ReadTail(ctx, at, n)
	}
	s.events <- struct{}{}
	<-ctx.Done()
	s.events <- struct{}{}
	return ports.Object{}, nil, ctx.Err()
}

func TestAPlainClientThatHangsUpCancelsItsCall(t *testing.T) {
	store := stuckStore{file.New(), make(chan struct{}, 16)}
	connect, _ := servePlain(t, newEngineOn(t, store))
	conn := connect()
	request := must(json.Marshal(map[string]string{"dir": t.TempDir(), "source": "stuck.parquet"}))
	must(io.WriteString(conn, frame("GET ", string(request))))
	<-store.events
	_ = conn.Close()
	<-store.events
}
