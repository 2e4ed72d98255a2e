tensorvigil_fetch_model(minilm Xenova/all-MiniLM-L6-v2 FILES onnx/model.onnx)
