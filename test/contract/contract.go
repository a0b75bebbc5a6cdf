// Package contract checks that an adapter keeps the promises of its port. There
// is one suite for each port:
//
//	func TestKMS(t *testing.T) {
//		contract.Run(t, contract.KMS(contract.KMSFixture{KMS: k, KeyID: "a", OtherKeyID: "b", ...}))
//	}
//
// `holonomy plugin check` runs the same cases against a plugin's program. No case
// can be skipped, but for the outage of an adapter that has no service to lose, and an
// optional capability that a store does not have.
package contract

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/holonomy-go/holonomy/ports"
)

// A Case is one promise. The cases of a suite run one at a time, in order.
type Case struct {
	Name  string
	check func(*checker)
}

// Check returns nil if the promise is kept, or belongs to a capability that the adapter lacks.
func (c Case) Check(ctx context.Context) error {
	_, err := c.Try(ctx)
	return err
}

// Try is [Case.Check], and also reports whether the adapter lacks the case's capability.
func (c Case) Try(ctx context.Context) (unsupported bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	defer func() {
		switch r := recover().(type) {
		case nil:
		case lacking:
			unsupported = true
		case broken:
			err = r.error
		default:
			err = fmt.Errorf("panic: %v", r)
		}
	}()
	c.check(&checker{ctx})
	return false, nil
}

// Run runs each case as a subtest.
func Run(t *testing.T, cases []Case) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.Name, func(t *testing.T) {
			unsupported, err := c.Try(t.Context())
			if err != nil {
				t.Error(err)
			}
			if unsupported {
				t.Skip("the adapter does not have this optional capability")
			}
		})
	}
}

// A checker ends its case at the first broken promise.
type checker struct{ ctx context.Context }

type broken struct{ error }

type lacking struct{}

// needs ends the case, with no verdict, if the adapter lacks an optional capability.
func (*checker) needs(has bool) {
	if !has {
		panic(lacking{})
	}
}

func (*checker) that(kept bool, format string, args ...any) {
	if !kept {
		panic(broken{fmt.Errorf(format, args...)})
	}
}

func (c *checker) succeeds(what string, err error) { c.that(err == nil, "%s failed: %v", what, err) }

// fails wants an error of one of the kinds and, unless it is among them, not ErrNotFound.
func (c *checker) fails(what string, err error, kinds ...error) {
	var names []string
	for _, kind := range kinds {
		names = append(names, fmt.Sprintf("%q", kind))
	}
	c.that(err != nil, "%s succeeded, and must fail", what)
	c.that(len(kinds) == 0 || slices.ContainsFunc(kinds, func(kind error) bool { return errors.Is(err, kind) }),
		"%s must fail with the kind %s, and gave: %v", what, strings.Join(names, " or "), err)
	c.that(slices.Contains(kinds, ports.ErrNotFound) || !errors.Is(err, ports.ErrNotFound), "%s must not be reported as not found: %v", what, err)
}

func (c *checker) cancelled() context.Context {
	ctx, cancel := context.WithCancel(c.ctx)
	cancel()
	return ctx
}

// together runs n checks at once.
func (c *checker) together(n int, check func(c *checker, i int)) {
	errs := make(chan error)
	for i := range n {
		go func() { errs <- Case{check: func(c *checker) { check(c, i) }}.Check(c.ctx) }()
	}
	var first error
	for range n {
		if err := <-errs; first == nil {
			first = err
		}
	}
	c.succeeds("a concurrent call", first)
}

// outage returns the case for an adapter whose service is down, or none.
func outage[T comparable](unreachable T, noService bool, check func(*checker)) []Case {
	if noService {
		return nil
	}
	return []Case{{"an outage is not absence", func(c *checker) {
		var none T
		c.that(unreachable != none, "the fixture needs Unreachable, or else NoService")
		check(c)
	}}}
}
