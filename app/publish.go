package app

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"sync"

	"github.com/holonomy-go/holonomy/app/internal/caller"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/drift"
	"github.com/holonomy-go/holonomy/internal/remedy"
	"github.com/holonomy-go/holonomy/ports"
)

// ErrBreaking means that a contract was not published, because of [Config.RefuseBreaking].
var ErrBreaking = errors.New("the new contract has breaking changes")

// PublishOptions govern [Engine.PublishContractWith].
type PublishOptions struct {
	// Target is the contract's own by default.
	Target string
	// AllowBreaking publishes a breaking change, with no warning and despite [Config.RefuseBreaking].
	AllowBreaking bool
}

// A Publication says what a contract changes in the registry.
type Publication struct {
	// Target is the name under which the contract is published.
	Target string `json:"target"`
	// Changes are from the contract that governed the target, which may be a parent's.
	Changes  []drift.Edit `json:"changes"`
	Breaking bool         `json:"breaking"`
	// Kept says where the document that was replaced now is.
	Kept string `json:"kept,omitempty"`
}

// PublishContract makes a contract govern all writes to target and below it. If
// target is empty it is the contract's own. The result is the name under which
// the contract is published.
func (e *Engine) PublishContract(ctx context.Context, c *contract.Contract, target string) (string, error) {
	published, err := e.PublishContractWith(ctx, c, PublishOptions{Target: target})
	return published.Target, err
}

// PublishContractWith is [Engine.PublishContract] with options. It keeps the old version, and warns
// of a breaking change or refuses it. With [ErrBreaking] the result still has the changes.
func (e *Engine) PublishContractWith(
	ctx context.Context, c *contract.Contract, opts PublishOptions,
) (published Publication, err error) {
	err = e.do(ctx, "publish", caller.Claim{}, func(op *operation) error {
		at, typed, err := e.registryTarget(op, c, opts.Target)
		if err != nil {
			return err
		}
		op.audit.noteContract(c.Name)
		op.warn(c.Warning())
		published.Target = contract.Canonical(at)
		e.warnOfOlderFiles(op, at, typed, c)
		document, err := registryDocument(c)
		if err != nil {
			return err
		}
		intend := sync.OnceValue(op.intend)
		var objection error
		published.Kept, err = e.updateContract(op, published.Target, func(current []byte) ([]byte, error) {
			edits, err := e.changesFrom(op, current, at, typed, c)
			published.Changes = append([]drift.Edit{}, edits...)
			objection = objectionTo(edits, err)
			published.Breaking = objection != nil
			if published.Breaking && e.config.RefuseBreaking && !opts.AllowBreaking {
				refusal := ports.Errorf(errors.Join(ErrBreaking, ports.ErrInvalid),
					"contract %q is not published for %s, because %v", c.Name, published.Target, objection)
				return nil, remedy.With(refusal, remedy.AllowBreaking)
			}
			return document, intend()
		})
		if err == nil && published.Breaking && !opts.AllowBreaking {
			op.warn(fmt.Sprintf("contract %q is published, though %v; to refuse such a change, "+
				"set registry.on_breaking to refuse", c.Name, objection))
		}
		return err
	})
	return published, err
}

// registryTarget returns where a contract is to govern, and how that was typed.
func (e *Engine) registryTarget(
	op *operation, c *contract.Contract, target string,
) (at ports.Location, typed string, err error) {
	if err := c.Validate(); err != nil {
		return at, "", err
	}
	typed = cmp.Or(target, c.Target)
	if typed == "" {
		return at, "", ports.Errorf(ports.ErrInvalid, `contract %q has no "target", and none was given`, c.Name)
	}
	at, err = op.locate(typed)
	if err == nil && e.config.Registry == nil {
		err = errNoRegistry
	}
	return at, typed, err
}

// registryDocument is JSON whatever the contract was read from, since every release reads that.
func registryDocument(c *contract.Contract) ([]byte, error) {
	compact, _ := c.MarshalJSON() // a valid contract always encodes
	var document bytes.Buffer
	err := json.Indent(&document, compact, "", "  ")
	return document.Bytes(), err
}

// changesFrom compares c with the target's current document or, if it has none, with the one that c will hide.
func (e *Engine) changesFrom(
	op *operation, current []byte, at ports.Location, typed string, c *contract.Contract,
) (edits []drift.Edit, err error) {
	var old *contract.Contract
	if current != nil {
		old, err = contract.Parse(current)
	} else {
		old, err = op.rules.Registered(op.ctx, at.Join(""), typed)
	}
	if errors.Is(err, fs.ErrNotExist) { // the first contract makes the registry's directory
		return nil, nil
	}
	if old == nil {
		return nil, err
	}
	// A policy that cannot be read must not stand in the way. The contracts' own tags are still compared.
	op.quiet.Store(true)
	rules, _ := op.rules.Policy(op.ctx, nil)
	op.quiet.Store(false)
	return drift.DiffPublished(old, c, rules, e.config.KeyID)
}

// objectionTo returns nil only if the changes are known to be compatible.
func objectionTo(edits []drift.Edit, compareErr error) error {
	if compareErr != nil {
		return fmt.Errorf("it may be a breaking change, and cannot be compared with the one before it: %w", compareErr)
	}
	var breaking []string
	for _, edit := range edits {
		if edit.Breaking {
			breaking = append(breaking, edit.String())
		}
	}
	if breaking == nil {
		return nil
	}
	return fmt.Errorf("it is a breaking change: %s", strings.Join(breaking, "; "))
}

// historyScheme begins the names of old versions in a registry that keeps none itself. No target has it.
const historyScheme = "holonomy-history://"

// updateContract is [ports.ContractUpdater] for any registry. One that
// lacks the method keeps old versions as contracts, and cannot keep rivals apart.
func (e *Engine) updateContract(
	op *operation, target string, update func(current []byte) ([]byte, error),
) (kept string, err error) {
	registry := e.config.Registry
	if updater, ok := registry.(ports.ContractUpdater); ok {
		kept, err := updater.UpdateContract(op.ctx, target, update)
		if !errors.Is(err, errors.ErrUnsupported) {
			return kept, err
		}
	}
	current, err := registry.Contract(op.ctx, target)
	if errors.Is(err, ports.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		current = nil
	} else if err != nil {
		return "", err
	}
	document, err := update(current)
	if err != nil {
		return "", err
	}
	if current != nil && !bytes.Equal(current, document) {
		// The name is a location, so that [Engine.Contract] finds it.
		kept = historyScheme + path.Join(e.config.Now().UTC().Format("20060102T150405.000000000Z"), target)
		err := registry.PublishContract(op.ctx, kept, current)
		if errors.Is(err, ports.ErrInvalid) {
			op.warn(fmt.Sprintf("the registry does not keep the old version of the contract: %v", err))
			kept = ""
		} else if err != nil {
			return "", fmt.Errorf("keeping the old version of the contract: %w", err)
		}
	}
	return kept, registry.PublishContract(op.ctx, target, document)
}
