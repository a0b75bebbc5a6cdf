//go:build integration && unix

package storage_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/holonomy-go/holonomy"
	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/ports"
	"github.com/holonomy-go/holonomy/test/internal/proxy"
)

// sizes gives the rows of a file that each kind of request commits.
var sizes = map[string]int64{"PUT": 10, "complete": 12 * rowsPerMiB}

// looksOfAWrite are one listing, for a table at the target, and three reads of the suppression list.
const looksOfAWrite = 4

func noClobber() app.WriteOptions {
	opts := events
	opts.NoClobber = true
	return opts
}

func TestASmallFileIsOnePutAndALargeOneEqualParts(t *testing.T) {
	l := newLake(t)
	e := l.open()
	l.ok(writeEvents(t.Context(), e, l.uri("small"), 0, 100, events))
	if got := l.proxy.Take(); len(got.Requests) != looksOfAWrite+1 || len(got.Of("PUT")) != 1 {
		t.Errorf("got %+v", got)
	}

	var parts atomic.Int32
	three := make(chan struct{})
	l.proxy.SetRule(func(r *http.Request) proxy.Fault {
		if proxy.KindOf(r) == "part" { // none is answered until three are in flight
			if parts.Add(1) == 3 {
				close(three)
			}
			<-three
		}
		return proxy.Pass
	})
	l.ok(writeEvents(t.Context(), e, l.uri("large"), 0, 32*rowsPerMiB, events))
	tally := l.proxy.Take()
	short := slices.DeleteFunc(tally.Of("part"), func(r proxy.Request) bool { return r.Sent == 5<<20 })
	const mostAtOnce = 4 + 1 // the look before the commit may overlap the last parts
	if len(tally.Of("part")) != 7 || len(short) != 1 || len(tally.Requests) != looksOfAWrite+9 ||
		tally.Peak > mostAtOnce {
		t.Errorf("got %+v", tally)
	}
	l.expectEvents(e, l.uri("large"), 0, 32*rowsPerMiB)
	l.holds("large", "small")
}

func TestOneEngineWritesToSeveralEndpointsAtOnce(t *testing.T) {
	l := newLake(t)
	byURL, asR2, before := proxy.Start(t, server.Address), proxy.Start(t, server.Address), os.Environ()
	e := l.open(holonomy.WithSetting("storage.r2_endpoint", asR2.URL))
	targets := map[*proxy.Proxy]string{l.proxy: l.uri("a"), byURL: byURL.URL + "/lake/" + l.prefix + "b", asR2: "r2://lake/" + l.prefix + "c"}
	var group errgroup.Group
	for _, uri := range targets {
		group.Go(func() error { return writeEvents(t.Context(), e, uri, 0, sizes["complete"], events) })
	}
	l.ok(group.Wait())
	for p, uri := range targets {
		l.expectEvents(e, uri, 0, sizes["complete"])
		isOfTarget := func(r proxy.Request) bool { return strings.HasSuffix(uri, r.Path) }
		got := p.Take().Requests
		if !slices.ContainsFunc(got, isOfTarget) || len(slices.DeleteFunc(got, isOfTarget)) != looksOfAWrite {
			t.Errorf("the endpoint of %s got %+v", uri, got)
		}
	}
	if !slices.Equal(before, os.Environ()) {
		t.Error("the environment has changed")
	}
}

func TestNoClobberLosesToAnObjectThatAppearsMeanwhile(t *testing.T) {
	for kind, n := range sizes {
		l := newLake(t)
		e := l.open()
		rival := sync.OnceValue(func() error {
			return writeEvents(t.Context(), e, "http://"+server.Address+"/lake/"+l.prefix+"a", 7, 1, events)
		})
		l.proxy.SetRule(func(r *http.Request) proxy.Fault {
			if proxy.KindOf(r) == kind {
				_ = rival()
			}
			return proxy.Pass
		})
		l.is(writeEvents(t.Context(), e, l.uri("a"), 0, n, noClobber()), ports.ErrExists)
		l.ok(rival())
		l.expectEvents(e, l.uri("a"), 7, 1)
		l.holds("a")
	}
}

func TestTheCommandCopiesBetweenDiskAndBucket(t *testing.T) {
	l := newLake(t)
	e := l.open()
	l.ok(writeEvents(t.Context(), e, filepath.Join(l.dir, "in.parquet"), 0, 5, events))
	l.run(0, "write", "in.parquet", l.uri("a.parquet"), "--no-clobber")
	if output := l.run(1, "write", "in.parquet", l.uri("a.parquet"), "--no-clobber"); !strings.Contains(output, "already exists") {
		t.Error(output)
	}
	l.run(0, "write", l.uri("a.parquet"), "out.parquet")
	l.expectEvents(e, filepath.Join(l.dir, "out.parquet"), 0, 5)
	l.run(1, "read", l.uri("absent.parquet"))
	l.run(2, "read", "s3://absent/a.parquet")
	l.run(4, "write", "in.parquet", "s3://absent/a.parquet") // this server takes it for a wish to make the bucket
}

func TestALostAnswerIsNotAFailure(t *testing.T) {
	for kind, n := range map[string]int64{"PUT": sizes["PUT"], "begin": sizes["complete"], "part": sizes["complete"], "complete": sizes["complete"]} {
		t.Run(kind, func(t *testing.T) {
			l := newLake(t)
			e := l.open()
			var lost atomic.Bool
			l.proxy.SetRule(func(r *http.Request) proxy.Fault {
				if proxy.KindOf(r) == kind && !lost.Swap(true) {
					return proxy.LoseAnswer
				}
				return proxy.Pass
			})
			l.ok(writeEvents(t.Context(), e, l.uri("a"), 0, n, noClobber()))
			if !lost.Load() {
				t.Error("no answer was lost")
			}
			l.expectEvents(e, l.uri("a"), 0, n)
			l.holds("a")
		})
	}
}

func TestOneRequestInTenFailing(t *testing.T) {
	l := newLake(t)
	e := l.open()
	faults := []proxy.Fault{proxy.Refuse, proxy.Reset, proxy.CutBody, proxy.LoseAnswer}
	var seen atomic.Int64
	l.proxy.SetRule(func(*http.Request) proxy.Fault {
		if n := seen.Add(1); n%10 == 0 {
			return faults[n/10%4]
		}
		return proxy.Pass
	})
	var names []string
	var rows int64
	for i := range 120 {
		n := int64(100)
		if i%10 == 0 {
			n = int64(11+i/10) * rowsPerMiB
		}
		names = append(names, fmt.Sprintf("%03d.parquet", i))
		l.ok(writeEvents(t.Context(), e, l.uri(names[i]), rows, n, noClobber()))
		rows += n
	}
	l.expectEvents(l.open(), l.uri(""), 0, rows)
	l.holds(names...)
	tally := l.proxy.Take()
	for _, fault := range faults {
		for _, kind := range []string{"PUT", "GET"} {
			if !slices.ContainsFunc(tally.Of(kind), func(r proxy.Request) bool { return r.Fault == fault }) {
				t.Errorf("no %s met fault %d", kind, fault)
			}
		}
	}
}

func TestAStalledServerIsATimeout(t *testing.T) {
	for kind, n := range map[string]int64{"GET": 1, "PUT": 1, "begin": sizes["complete"], "part": sizes["complete"], "complete": sizes["complete"]} {
		t.Run(kind, func(t *testing.T) {
			l := newLake(t)
			e := l.open(holonomy.WithSetting("storage.timeout", time.Second.String()))
			l.proxy.SetRule(failing(kind, proxy.Stall))
			var err error
			if kind == "GET" {
				_, err = e.Read(t.Context(), l.uri("a"), app.ReadOptions{})
			} else {
				err = writeEvents(t.Context(), e, l.uri("a"), 0, n, events)
			}
			l.is(err, ports.ErrUnavailable, "timed out")
			l.holds()
		})
	}
}
