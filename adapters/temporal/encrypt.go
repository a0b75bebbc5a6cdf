package temporal

import (
	"context"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/workflow"

	"github.com/holonomy-go/holonomy/app"
	"github.com/holonomy-go/holonomy/ports"
)

// Histories hold these names.
const (
	encryptName      = "holonomy.Encrypt"
	encryptShareName = "holonomy.EncryptShare"
)

type encryptRun struct {
	Division division           `json:"division"`
	URI      name               `json:"uri"`
	Options  app.EncryptOptions `json:"options"`
}

// Encrypt has the workers run [app.Engine.Encrypt], in opts.Shares activities: 8 by default, and at
// most 64. It waits for them, and its report lists up to 1,000 files. If ctx ends, the run goes on.
func Encrypt(
	ctx context.Context, c client.Client, uri string, opts app.EncryptOptions, submit SubmitOptions,
) (*app.RewriteReport, error) {
	d, err := divide(opts.RewriteOptions, submit)
	if err != nil {
		return nil, err
	}
	uri, err = absolute(uri)
	if err != nil {
		return nil, err
	}
	input := encryptRun{d, name(uri), opts}
	if size := encodedSize(input); size*d.Shares > atOnceBytes {
		return nil, ports.Errorf(ports.ErrInvalid,
			"the contract takes %d KiB, which is too much to send to %d shares; "+
				"ask for fewer, or publish it to the registry and leave it out", size>>10, d.Shares)
	}
	execution, err := start(ctx, c, encryptName, input, submit)
	if err != nil {
		return nil, err
	}
	return concludeAs[app.RewriteReport](func(result any) error { return execution.Get(ctx, result) })
}

// absolute frees a local path from the working directory, and refuses a location that holds a credential.
func absolute(uri string) (string, error) {
	at, err := ports.ParseLocation(uri, "")
	if err != nil || at.Scheme != "file" {
		return uri, err
	}
	return at.String(), nil
}

func runEncrypt(ctx workflow.Context, r encryptRun) (*app.RewriteReport, error) {
	return r.Division.run(ctx, encryptShareName, r)
}

func (a *activities) encryptShare(ctx context.Context, r encryptRun, s share) (shareResult, error) {
	r.Options.RewriteOptions = a.shareOptions(r.Options.RewriteOptions, s)
	return attendShare(ctx, s, func() (*app.RewriteReport, error) {
		return a.engine.Encrypt(ctx, string(r.URI), r.Options)
	})
}
