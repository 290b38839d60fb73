module example.test/widget

go 1.19
