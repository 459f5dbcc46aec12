// Package manual follows the READMEs, the tutorial and the recipes as a reader would, on free ports.
//
// A block after a line that ends with a path is that file, or is added to it if the line says "the end of". An sh
// block is run, and must print the text block after it, in which … stands for anything and runs of spaces are alike.
// A word after sh says that the block is skipped (setup), keeps running (server), exits with an error (fails) or may
// need another try (eventually). Each row of a table "In, Do, You see" is carried out in a browser.
package manual
