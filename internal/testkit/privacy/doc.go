// Package privacy has only tests. They follow tokenized values through a whole mesh, and search for them
// wherever they must not be.
package privacy
