package temporal

import (
	"context"
	"crypto/ecdh"
	"crypto/hpke"
	"errors"
	"fmt"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
)

// A secret goes from the submitter to a worker without being stored. The submitter runs a workflow, the
// holder, on a task queue of its own. A worker signals a fresh public key to it, and then queries it for
// the secret's pages, sealed to that key. Temporal records no query. Whoever may only read the namespace
// can query too, but cannot signal.
const (
	holderName = "holonomy.Hold"
	keySignal  = "key"
	pageQuery  = "page"

	secretPageBytes = 256 << 10
	maxSecretPages  = 2048
)

var kem, kdf, aead = hpke.DHKEM(ecdh.X25519()), hpke.HKDFSHA256(), hpke.AES256GCM()

type secretPage struct {
	Sealed []byte `json:"sealed"`
	IsLast bool   `json:"is_last"`
}

// label binds a page to its place.
func (p secretPage) label(index int) []byte { return fmt.Appendf(nil, "%d %t", index, p.IsLast) }

func serveSecret(c client.Client, holderID string, secret []byte) (stop func(), err error) {
	w := worker.New(c, holderID, worker.Options{LocalActivityWorkerOnly: true})
	w.RegisterWorkflowWithOptions(holder(secret), workflow.RegisterOptions{Name: holderName})
	if err := w.Start(); err != nil {
		return nil, fmt.Errorf("listening for the workers: %w", err)
	}
	return w.Stop, nil
}

// startHolder makes it a child, which Temporal terminates when its parent ends.
func startHolder(ctx workflow.Context, holderID string) error {
	ctx = workflow.WithChildOptions(ctx, workflow.ChildWorkflowOptions{WorkflowID: holderID, TaskQueue: holderID})
	return workflow.ExecuteChildWorkflow(ctx, holderName).GetChildWorkflowExecution().Get(ctx, nil)
}

func holder(secret []byte) func(workflow.Context) error {
	return func(ctx workflow.Context) error {
		signalled := map[string]bool{}
		err := workflow.SetQueryHandler(ctx, pageQuery, func(publicKey []byte, index int) (secretPage, error) {
			if !signalled[string(publicKey)] {
				return secretPage{}, errors.New("no worker has signalled that key")
			}
			return sealPage(secret, publicKey, index)
		})
		for err == nil {
			var publicKey []byte
			workflow.GetSignalChannel(ctx, keySignal).Receive(ctx, &publicKey)
			signalled[string(publicKey)] = true
		}
		return err
	}
}

func sealPage(secret, publicKey []byte, index int) (p secretPage, err error) {
	if index < 0 || index > len(secret)/secretPageBytes {
		return p, fmt.Errorf("there is no page %d", index)
	}
	key, err := kem.NewPublicKey(publicKey)
	if err != nil {
		return p, err
	}
	rest := secret[index*secretPageBytes:]
	p.IsLast = len(rest) <= secretPageBytes
	p.Sealed, err = hpke.Seal(key, kdf, aead, p.label(index), rest[:min(len(rest), secretPageBytes)])
	return p, err
}

func (p secretPage) open(key hpke.PrivateKey, index int) ([]byte, error) {
	return hpke.Open(key, kdf, aead, p.label(index), p.Sealed)
}

// A messenger is the part of a client that reaches a holder.
type messenger interface {
	SignalWorkflow(ctx context.Context, workflowID, runID, signal string, arg any) error
	QueryWorkflow(ctx context.Context, workflowID, runID, query string, args ...any) (converter.EncodedValue, error)
}

func fetchSecret(ctx context.Context, c messenger, holderID string) (secret []byte, err error) {
	key, err := kem.GenerateKey()
	if err != nil {
		return nil, err
	}
	publicKey := key.PublicKey().Bytes()
	if err := c.SignalWorkflow(ctx, holderID, "", keySignal, publicKey); err != nil {
		return nil, err
	}
	for index := range maxSecretPages {
		answer, err := c.QueryWorkflow(ctx, holderID, "", pageQuery, publicKey, index)
		if err != nil {
			return nil, err
		}
		var p secretPage
		if err := answer.Get(&p); err != nil {
			return nil, err
		}
		opened, err := p.open(key, index)
		if err != nil {
			return nil, err
		}
		secret = append(secret, opened...)
		if p.IsLast {
			return secret, nil
		}
	}
	return nil, fmt.Errorf("it has more than %d MiB", maxSecretPages*secretPageBytes>>20)
}
