package temporal

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/workflow"

	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/ports"
)

// Histories hold these names.
const (
	eraseName      = "holonomy.Erase"
	eraseShareName = "holonomy.EraseShare"
)

// An eraseRun does not say who is erased, since a history outlives the erasure.
type eraseRun struct {
	Division division `json:"division"`
	// HolderID names the workflow that has the erasure, and its task queue.
	HolderID string `json:"holder_id"`
}

// An erasure is the secret that the submitter holds.
type erasure struct {
	URI, Where, Column         string
	Values                     []string
	Suppress, DryRun           bool
	Purpose, UserContext, Role string
}

// Erase has the workers run [app.Engine.Erase], under their own identity, as [Encrypt] does. No filter
// or value enters the history: this process hands them to each worker. So if ctx ends, the run is cancelled.
func Erase(
	ctx context.Context, c client.Client, uri string, opts app.EraseOptions, submit SubmitOptions,
) (*app.RewriteReport, error) {
	d, err := divide(opts.RewriteOptions, submit)
	if err != nil {
		return nil, err
	}
	secret, err := encodeErasure(uri, opts)
	if err != nil {
		return nil, err
	}
	holderID := newID()
	stop, err := serveSecret(c, holderID, secret)
	if err != nil {
		return nil, err
	}
	defer stop()
	execution, err := start(ctx, c, eraseName, eraseRun{d, holderID}, submit)
	if err != nil {
		return nil, err
	}
	report, err := concludeAs[app.RewriteReport](func(result any) error { return execution.Get(ctx, result) })
	if report == nil && ctx.Err() != nil {
		err = errors.Join(ctx.Err(), c.CancelWorkflow(context.WithoutCancel(ctx), execution.GetID(), ""))
	}
	return report, err
}

func encodeErasure(uri string, opts app.EraseOptions) ([]byte, error) {
	if opts.Token != "" {
		return nil, ports.Errorf(ports.ErrInvalid, "workers erase under their own identity; pass no token")
	}
	uri, err := absolute(uri)
	if err != nil {
		return nil, err
	}
	var secret bytes.Buffer
	err = gob.NewEncoder(&secret).Encode(erasure{
		URI: uri, Where: opts.Where, Column: opts.Column, Values: opts.Values, Suppress: opts.Suppress,
		DryRun: opts.DryRun, Purpose: opts.Purpose, UserContext: opts.UserContext, Role: opts.Role,
	})
	return secret.Bytes(), err
}

func decodeErasure(secret []byte) (e erasure, err error) {
	err = gob.NewDecoder(bytes.NewReader(secret)).Decode(&e)
	return e, err
}

func runErase(ctx workflow.Context, r eraseRun) (*app.RewriteReport, error) {
	if err := startHolder(ctx, r.HolderID); err != nil {
		return nil, err
	}
	return r.Division.run(ctx, eraseShareName, r.HolderID)
}

func (a *activities) eraseShare(ctx context.Context, holderID string, s share) (shareResult, error) {
	return attendShare(ctx, s, func() (*app.RewriteReport, error) {
		secret, err := a.fetch(ctx, holderID)
		if err != nil {
			return nil, ports.Errorf(ports.ErrUnavailable,
				"the submitter, which alone knows what to erase, did not answer: %v; keep it running until the end",
				err)
		}
		e, err := decodeErasure(secret)
		if err != nil {
			return nil, fmt.Errorf("reading what to erase: %w", err)
		}
		asked := app.RewriteOptions{Purpose: e.Purpose, UserContext: e.UserContext, DryRun: e.DryRun}
		return a.engine.Erase(ctx, e.URI, app.EraseOptions{
			RewriteOptions: a.shareOptions(asked, s),
			Where:          e.Where, Column: e.Column, Values: e.Values, Suppress: e.Suppress, Role: e.Role,
		})
	})
}
