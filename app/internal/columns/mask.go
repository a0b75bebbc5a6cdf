package columns

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/holonomy-go/holonomy/app/internal/schema"
	"github.com/holonomy-go/holonomy/domain/access"
	"github.com/holonomy-go/holonomy/domain/contract"
	"github.com/holonomy-go/holonomy/domain/policy"
	"github.com/holonomy-go/holonomy/domain/scalar"
)

// A Masker hides what a reader may not see. It is safe for concurrent use.
type Masker struct {
	schema *arrow.Schema
	plans  []maskPlan
	secret []byte
}

type maskPlan struct {
	mask     policy.Mask // 0 for a column whose parts differ
	from     scalar.Type
	to       arrow.DataType
	children []maskPlan
}

// NewMasker turns a view's stored columns into its masked ones. secret is the key of the hashes.
func NewMasker(view *access.View, secret []byte) *Masker {
	plans := planMasks(nil, view.Stored, view.Masked, view.Masks)
	return &Masker{schema: schema.Arrow(view.Masked), plans: plans, secret: secret}
}

func planMasks(parent contract.Path, stored, masked []contract.Column, masks map[string]policy.Mask) []maskPlan {
	var plans []maskPlan
	for i, c := range stored {
		path := parent.Child(c.Name)
		p := maskPlan{mask: masks[path.Key()], from: c.Type, to: schema.Type(masked[i])}
		p.children = planMasks(path, c.Children, masked[i].Children, masks)
		hidesPart := slices.ContainsFunc(p.children, func(child maskPlan) bool {
			return child.mask != policy.Plaintext
		})
		if p.mask == 0 && !hidesPart {
			p.mask = policy.Plaintext
		}
		plans = append(plans, p)
	}
	return plans
}

// Apply masks a batch that [Conform] made for the original columns. It does not look at redacted ones.
func (m *Masker) Apply(mem memory.Allocator, batch arrow.RecordBatch) (arrow.RecordBatch, error) {
	return build(m.schema, int(batch.NumRows()), func(i int) arrow.ArrayData { return m.mask(mem, m.plans[i], batch.Column(i)) })
}

func (m *Masker) mask(mem memory.Allocator, p maskPlan, arr arrow.Array) arrow.ArrayData {
	switch {
	case p.mask == policy.Plaintext:
		arr.Data().Retain()
		return arr.Data()
	case p.mask == policy.Redact && p.from.Kind == scalar.String:
		return constant(mem, p.from, scalar.Value{Bytes: "***"}, arr.Len())
	case p.mask == policy.Redact:
		return nulls(mem, p.to, arr.Len())
	case p.mask == policy.Hash:
		return m.hash(mem, p.from, arr)
	}
	parts, _ := childrenOf(arr, nil)
	children := make([]arrow.ArrayData, len(parts))
	for i, part := range parts {
		children[i] = m.mask(mem, p.children[i], part)
	}
	if pairs, ok := p.to.(*arrow.MapType); ok {
		children = []arrow.ArrayData{assemble(pairs.Elem(), parts[0].Len(), 0, []*memory.Buffer{nil}, children)}
	}
	for _, child := range children {
		defer child.Release()
	}
	return array.NewData(p.to, arr.Len(), arr.Data().Buffers(), children, arr.NullN(), 0)
}

func (m *Masker) hash(mem memory.Allocator, t scalar.Type, arr arrow.Array) arrow.ArrayData {
	if arr.NullN() == arr.Len() {
		return nulls(mem, arrow.BinaryTypes.String, arr.Len())
	}
	stored := textAt(arr)
	hashes, mac := array.NewStringBuilder(mem), hmac.New(sha256.New, m.secret)
	defer hashes.Release()
	for row := range arr.Len() {
		if arr.IsNull(row) {
			hashes.AppendNull()
			continue
		}
		mac.Reset()
		mac.Write([]byte(t.Format(schema.Value(t, []byte(stored(row))))))
		hashes.Append(hex.EncodeToString(mac.Sum(nil)))
	}
	out := hashes.NewArray()
	defer out.Release()
	out.Data().Retain()
	return out.Data()
}
