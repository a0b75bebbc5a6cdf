package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/holonomy-go/holonomy/adapters/storage/file"
	"github.com/holonomy-go/holonomy/internal/config"
	"github.com/holonomy-go/holonomy/internal/gateway"
	"github.com/holonomy-go/holonomy/internal/gatewayclient"
	"github.com/holonomy-go/holonomy/internal/oidctest"
	"github.com/holonomy-go/holonomy/internal/remote"
	"github.com/holonomy-go/holonomy/ports"
)

// views are what the policy shows to each principal.
var views = map[string]view{"admin": whole, "analyst": masked}

func whole(r row) string {
	if r.isBad {
		return ""
	}
	return strings.Join(r.cells(), " ")
}

func masked(r row) string {
	if r.country != "DE" {
		return ""
	}
	return strings.Replace(whole(r), r.person.email(), "***@example.org", 1)
}

// readers go through a gateway on loopback, whose store is slow or fails now and then.
type readers struct {
	address   gatewayclient.Address
	tokens    map[string]string
	causes    causes
	hasFaults atomic.Bool
}

func startGateway(s *site) *readers {
	r := &readers{tokens: map[string]string{"admin": s.token("admin"), "analyst": s.token("analyst")}}
	around := func(_ bool, call func() error) error {
		if rand.IntN(200) == 0 { // so that whole operations fit inside a read
			time.Sleep(rand.N(100 * time.Millisecond))
		}
		if r.hasFaults.Load() && rand.IntN(500) == 0 {
			return errInjected
		}
		return call()
	}
	engine := s.lastingEngine(faultyStore{file.New(), around, &trace{}})
	opts := gateway.Options{
		Steps: remote.StepsOf(engine), Address: "127.0.0.1:0", Logger: slog.New(slog.NewTextHandler(&r.causes, nil)),
		Serve: config.Serve{
			Datasets: map[string]string{"people": s.table},
			MaxCalls: 32, MaxCallsPerIdentity: 32, Memory: 900 << 20, CallTimeout: time.Hour, DrainTimeout: time.Hour,
		},
	}
	opts.Auth.Issuer.Value = s.issuer.URL
	opts.Auth.Audience.Value = oidctest.Audience
	server := must(gateway.Listen(s.Context(), opts))
	r.address = must(gatewayclient.Parse(server.URL() + "/people"))
	served := make(chan error)
	go func() { served <- server.Serve(s.Context()) }()
	s.Cleanup(func() { s.ok(<-served) })
	return r
}

// causes has the lines of the gateway's log, by the references that its clients are given.
type causes struct{ sync.Map }

var reference = regexp.MustCompile(`reference [A-Z2-7]{10}`)

func (c *causes) Write(line []byte) (int, error) {
	c.Store(string(reference.Find(line)), string(line))
	return len(line), nil
}

type read struct {
	span
	principal string
	rows      []string
	err       error
}

func (r *readers) read(ctx context.Context, principal string) read {
	got := read{span: now(), principal: principal}
	rows, err := gatewayclient.Read(ctx, r.address, gatewayclient.Options{Token: r.tokens[principal]})
	if err == nil {
		got.rows, err = textOf(rows)
	}
	got.end = time.Now()
	if err != nil {
		cause, _ := r.causes.LoadAndDelete(reference.FindString(err.Error()))
		got.err = fmt.Errorf("%w: %v", err, cause)
	}
	return got
}

// during has each principal read again and again, until work is done.
func (r *readers) during(ctx context.Context, work func()) (reads []read) {
	var (
		wg     sync.WaitGroup
		mu     sync.Mutex
		isDone atomic.Bool
	)
	for principal := range views {
		wg.Go(func() {
			for isLast := false; !isLast; {
				got := r.read(ctx, principal)
				mu.Lock()
				reads = append(reads, got)
				mu.Unlock()
				time.Sleep(rand.N(10 * time.Millisecond))
				isLast = isDone.Load()
			}
		})
	}
	work()
	isDone.Store(true)
	wg.Wait()
	return reads
}

// textOf gives each row as its cells with spaces between them.
func textOf(rows array.RecordReader) (lines []string, err error) {
	defer rows.Release()
	for rows.Next() {
		batch := rows.RecordBatch()
		for i := range int(batch.NumRows()) {
			var cells []string
			for _, column := range batch.Columns() {
				cells = append(cells, column.ValueStr(i))
			}
			lines = append(lines, strings.Join(cells, " "))
		}
	}
	return lines, rows.Err()
}

func (l *life) checkRead(r read, attempts []*attempt) {
	endsHistory := func(a *attempt) bool { return a.endsHistory && a.overlaps(r.span) }
	switch {
	case r.err == nil:
		if _, err := l.match(r.rows, views[r.principal], r.span, l.statesDuring(r.span)); err != nil {
			l.Fatalf("a read by the %s: %v", r.principal, err)
		}
		l.counts.add("read by the "+r.principal, 1)
	case errors.Is(r.err, ports.ErrUnavailable) && strings.Contains(r.err.Error(), errInjected.Error()):
		l.counts.add("read failed: a fault of the store", 1)
	case l.isRefusalOfPlaintext(r.err):
		l.counts.add("read failed: a column is still plaintext", 1)
	case isOvertaken(r.err) && slices.ContainsFunc(attempts, endsHistory):
		l.counts.add("read failed: its version was removed", 1)
	default:
		l.Fatalf("a read by the %s failed for no documented reason: %v", r.principal, r.err)
	}
}

// isOvertaken is true of the error for a file that has gone. The gateway's client gives ErrChanged as ErrUnavailable.
func isOvertaken(err error) bool {
	return errors.Is(err, ports.ErrNotFound) || errors.Is(err, ports.ErrChanged) ||
		strings.Contains(err.Error(), "the dataset changed meanwhile")
}
