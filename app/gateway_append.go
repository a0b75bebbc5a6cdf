package app

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/holonomy-go/holonomy/app/internal/columns"
	"github.com/holonomy-go/holonomy/app/internal/scan"
	"github.com/holonomy-go/holonomy/app/internal/snapshot"
	"github.com/holonomy-go/holonomy/app/internal/table"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/drift"
	"github.com/holonomy-go/holonomy/domain/partition"
	"github.com/holonomy-go/holonomy/internal/access"
	"github.com/holonomy-go/holonomy/internal/disk"
	"github.com/holonomy-go/holonomy/internal/remote"
	"github.com/holonomy-go/holonomy/ports"
)

func (g gatewaySteps) Append(ctx context.Context, r remote.Request, reserve func(int64) error) (remote.Writer, error) {
	a := &appending{Writer: &Writer{}, reserve: reserve}
	_, err := g.start(ctx, "write", r, func(op *operation, at ports.Location, grant access.Grant) error {
		if !grant.MayWrite() {
			return access.InRequest(ports.Errorf(ports.ErrDenied,
				`principal %q may not write this dataset; the policy must give it "write": true`, grant.Principal()))
		}
		m := &Mapping{Rename: r.Rename, IgnoreColumns: r.IgnoreColumns, ExtraColumns: r.ExtraColumns, Cast: r.Cast}
		if err := m.options().Names.Validate(); err != nil {
			return access.InRequest(err)
		}
		plan, err := g.planAppend(op, at, r.Location)
		if err != nil {
			return err
		}
		a.mostBytes = plan.mostMemory()
		a.shape = plan.shape
		return a.start(g.engine, op, plan, m, a.warn)
	})
	if err != nil {
		return nil, err
	}
	a.admit = a.admitPart
	return a, nil
}

// planAppend plans a commit to a table, or a new file in a plain directory.
func (g gatewaySteps) planAppend(op *operation, at ports.Location, typed string) (*writePlan, error) {
	e := g.engine
	root := at.Join("")
	registered, err := op.rules.Registered(op.ctx, root, typed)
	if err != nil {
		return nil, err
	}
	if registered == nil { // and one in the server's working directory must not stand in
		return nil, access.InRequest(fmt.Errorf(
			"%w is registered for this dataset; ask its owner to publish one", contract.ErrNoContract))
	}
	if isInPartitionOf(root, registered) {
		return nil, cannotAppend("one partition of another")
	}
	t, err := e.tableAt(op, at)
	if err != nil {
		return nil, err
	}
	if t != nil {
		return e.planAppend(op, t, typed, WriteOptions{Contract: registered})
	}
	if err := e.checkTakesFiles(op, at, registered); err != nil {
		return nil, err
	}
	name := fmt.Sprintf("part-%s-%s.parquet", e.config.Now().UTC().Format("20060102T150405Z"), rand.Text())
	return e.planWrite(op, root.Join(strings.ToLower(name)), "", WriteOptions{Contract: registered, NoClobber: true})
}

func cannotAppend(what string) error {
	return access.InRequest(ports.Errorf(ports.ErrInvalid,
		"this dataset is %s, to which the gateway cannot append; ask its owner to serve a whole table", what))
}

// isInPartitionOf reports whether new rows could contradict the name of a directory that they would be in.
func isInPartitionOf(root ports.Location, c *contract.Contract) bool {
	partitions, _ := partition.Read([]string{disk.WithoutLinks(root).Join("file").Path}, nil)
	for _, p := range partitions {
		isNamesake := func(column contract.Column) bool { return contract.Fold(column.Name) == contract.Fold(p.Name) }
		if slices.ContainsFunc(c.Columns, isNamesake) {
			return true
		}
	}
	return false
}

// checkTakesFiles refuses a dataset whose readers would miss a new file at its top, or fail on it.
func (e *Engine) checkTakesFiles(op *operation, at ports.Location, registered *contract.Contract) error {
	files, err := takeSnapshot(op, at, false, nil)
	isNew := errors.Is(err, ports.ErrNotFound)
	switch {
	case isNew && !at.IsDir() && snapshot.NamedParquet(at.Path):
		return cannotAppend("one file")
	case isNew:
		return nil
	case err != nil:
		return err
	case !files.Root.IsDir():
		return cannotAppend("one file")
	}
	for _, f := range files.Files {
		lastSlash := strings.LastIndex(f.Name, "/")
		if strings.Contains(f.Name[:lastSlash+1], "=") {
			return cannotAppend("a partitioned directory")
		}
	}
	return e.checkTypesAgree(op, files, registered)
}

func (e *Engine) checkTypesAgree(op *operation, files *snapshot.Snapshot, registered *contract.Contract) error {
	var schemas drift.Survey
	_, footers := scan.Footers(op.ctx, op.objects, files, e.keys.Open, nil)
	for footer, err := range footers {
		if err := cmp.Or(err, footer.Err); err != nil {
			return err
		}
		schemas.Add(footer.Entry.String(), footer.File.Footer.Columns)
	}
	schemas.Add("the registered contract", registered.Columns)
	_, err := schemas.Unify(schemas.Names())
	if conflict, ok := errors.AsType[*drift.ConflictError](err); ok { // whose own text names files
		return access.InRequest(ports.Errorf(ports.ErrInvalid, "column %q has types in the dataset's files and its "+
			"contract that cannot be read together; ask its owner to mend that", conflict.Column))
	}
	return err
}

// mostMemory is about what a write holds however many rows it has: a row group that
// is being made, one that is being sent, and the store's parts.
func (p *writePlan) mostMemory() int64 {
	const partsAndPages, partitioned = 48 << 20, 256 << 20
	if len(p.shape.PartitionBy) > 0 {
		return partitioned
	}
	return 2*p.RowGroupBytes + partsAndPages
}

// An appending is a [remote.Writer].
type appending struct {
	*Writer
	reserve func(bytes int64) error
	shape   table.Shape // zero for a plain directory
	// bytes have been admitted so far.
	rows, bytes, mostBytes int64
	warnings               []string
}

// warn is for what the mapping says of the client's own columns. A client can send ever new ones.
func (a *appending) warn(warning string) {
	const mostWarnings, mostBytes = 10, 4 << 10
	if len(a.warnings) < mostWarnings {
		a.warnings = append(a.warnings, strings.Clone(warning[:min(len(warning), mostBytes)]))
	}
}

func (a *appending) WriteBatch(batch arrow.RecordBatch) error {
	a.rows += batch.NumRows()
	return a.Writer.WriteBatch(batch)
}

func (a *appending) admitPart(part arrow.RecordBatch) error {
	if err := a.shape.CheckPartitionValues(part); err != nil {
		return access.InRequest(err)
	}
	const copies = 3 // as Arrow, as pages, and in the upload
	a.bytes += columns.Size(part)
	return a.reserve(min(copies*a.bytes, a.mostBytes) + a.checker.KeyBytes())
}

func (a *appending) Commit() (*remote.Appended, error) {
	result, err := a.Writer.Commit()
	if result == nil {
		return nil, err
	}
	return &remote.Appended{Rows: a.rows, Warnings: a.warnings}, err
}
