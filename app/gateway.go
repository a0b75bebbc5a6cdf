package app

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/holonomy-go/holonomy/app/internal/caller"
	"github.com/holonomy-go/holonomy/domain/identity"
	"github.com/holonomy-go/holonomy/domain/policy"
	"github.com/holonomy-go/holonomy/internal/access"
	"github.com/holonomy-go/holonomy/internal/remote"
	"github.com/holonomy-go/holonomy/ports"
)

type forGateway = remote.Handle

// gatewaySteps are the Engine's [remote.Steps].
type gatewaySteps struct{ engine *Engine }

var (
	errNoVerifier = errors.New("the Engine has no token verifier")
	errNoSuchName = ports.Errorf(ports.ErrDenied, "serve.datasets has no such name: %w", access.ErrOutside)
)

func (g gatewaySteps) Identify(ctx context.Context, token string) (remote.Caller, error) {
	verifier := g.engine.config.Verifier
	if verifier == nil {
		return remote.Caller{}, errNoVerifier
	}
	claims, err := verifier.Verify(ctx, token)
	if err != nil {
		return remote.Caller{}, err
	}
	who := remote.Caller{Name: identity.Resolve("", token).Name}
	var times map[string]json.RawMessage // unlike a struct, a map does not take "EXP" for "exp"
	var expiry json.Number
	if json.Unmarshal(claims, &times) != nil || json.Unmarshal(times["exp"], &expiry) != nil {
		return remote.Caller{}, ports.Errorf(ports.ErrDenied, "the token has no expiry; get one that has")
	}
	seconds, _ := expiry.Float64() // too great a number is infinite, and is cut below
	const year9999 = 253402300799
	who.Expires = time.Unix(int64(min(seconds, year9999)), 0)
	return who, nil
}

func (g gatewaySteps) CheckPolicy(ctx context.Context) error {
	op := g.engine.newOperation(ctx, unaudited, "")
	defer op.cancel(nil)
	_, err := governingPolicy(op)
	return err
}

// governingPolicy refuses a policy with no principals, which in process would let anyone read anything.
func governingPolicy(op *operation) (*policy.Policy, error) {
	rules, err := op.rules.Policy(op.ctx, nil)
	if err != nil {
		return nil, err
	}
	if !rules.GovernsReads() {
		return nil, ports.Errorf(ports.ErrInvalid, `a gateway needs a policy with "principals" in the registry; `+
			"set policy.central_bucket, and publish one there")
	}
	return rules, nil
}

// start begins an operation for a caller whose own token lets it read the dataset, and goes on with steps.
func (g gatewaySteps) start(
	ctx context.Context, action string, r remote.Request, steps func(*operation, ports.Location, access.Grant) error,
) (*operation, error) {
	if g.engine.config.Verifier == nil {
		return nil, errNoVerifier
	}
	if r.Token == "" { // or the server's own would be used
		return nil, ports.Errorf(ports.ErrDenied, "the call has no token")
	}
	claim := caller.Claim{Token: r.Token, Purpose: r.Purpose, Role: r.Role}
	return g.engine.start(ctx, action, claim, func(op *operation) error {
		at, grant, err := g.authorize(op, r.Location)
		if err != nil {
			return err
		}
		return steps(op, at, grant)
	})
}

func (g gatewaySteps) authorize(op *operation, location string) (at ports.Location, _ access.Grant, err error) {
	if location != "" {
		at, err = op.locate(location)
		if err != nil {
			return at, access.Grant{}, err
		}
	}
	if err := op.verifyCaller(&g.engine.config); err != nil {
		return at, access.Grant{}, err
	}
	rules, err := governingPolicy(op)
	if err != nil {
		return at, access.Grant{}, err
	}
	// This comes first, or a wrong role would tell which names are those of datasets.
	if _, err := rules.Candidates(op.caller.Principals, op.caller.Purpose, op.caller.Role); err != nil {
		return at, access.Grant{}, access.InRequest(err)
	}
	if location == "" {
		return at, access.Grant{}, errNoSuchName
	}
	grant, err := authorize(op, rules, at, access.Reader{Remote: true})
	return at, grant, err
}

func (g gatewaySteps) MayRead(ctx context.Context, r remote.Request) error {
	op, err := g.start(ctx, unaudited, r, func(*operation, ports.Location, access.Grant) error { return nil })
	if err != nil {
		return err
	}
	return op.end(nil)
}

func (g gatewaySteps) AuditRefusal(ctx context.Context, action string, who remote.Caller, reason error) {
	config := g.engine.config
	trail := newTrail(action, config.Audit, config.Now)
	trail.noteCaller(caller.Caller{Name: identity.Resolve(who.Name, "").Name, Verified: who.Name != ""})
	warning, _ := trail.recordOutcome(ctx, ports.Errorf(ports.ErrDenied, "%v", reason))
	if warning != "" {
		config.Logger.WarnContext(ctx, warning)
	}
}

func (g gatewaySteps) CountRefusal(ctx context.Context, reason string) {
	g.engine.telemetry.refused(ctx, reason)
}
