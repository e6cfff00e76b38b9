//! The table of calls. The hooks, the encoding, the checks and the replay are all made from it.
//!
//! A row is `opcode Name(argument: Type [how many values], ...) if rule;`. An opcode keeps its
//! meaning for good: a change to a row needs a new version in `SERVICE_TYPE`.

/// Hands the table to the macro `$make`.
macro_rules! with_calls {
    ($make:ident) => {
        $make! {
            // Hooked and replayed just as OpenGL declares them.
            plain {
                1 MatrixMode(mode: u32) if matches!(mode, MODELVIEW | PROJECTION | TEXTURE);
                2 LoadIdentity();
                3 LoadMatrixf(matrix: Floats [16]);
                4 MultMatrixf(matrix: Floats [16]);
                5 PushMatrix();
                6 PopMatrix();
                7 Rotatef(degrees: f32, x: f32, y: f32, z: f32);
                8 Translatef(x: f32, y: f32, z: f32);
                9 Scalef(x: f32, y: f32, z: f32);
                10 Frustum(left: f64, right: f64, bottom: f64, top: f64, near: f64, far: f64);
                11 Ortho(left: f64, right: f64, bottom: f64, top: f64, near: f64, far: f64);
                12 DepthRange(near: f64, far: f64);
                13 Scissor(x: i32, y: i32, width: i32, height: i32) if width >= 0 && height >= 0;

                20 Enable(capability: u32) if is_capability(capability);
                21 Disable(capability: u32) if is_capability(capability);
                22 Hint(target: u32, mode: u32) if is_hint(target, mode);
                23 PushAttrib(mask: u32);
                24 PopAttrib();
                25 Clear(mask: u32) if mask & !BUFFER_BITS == 0;
                26 ClearColor(red: f32, green: f32, blue: f32, alpha: f32);
                27 ClearDepth(depth: f64);
                28 ClearStencil(value: i32);

                30 AlphaFunc(test: u32, reference: f32) if is_comparison(test);
                31 BlendFunc(source: u32, target: u32) if is_factor(source) && is_factor(target);
                32 BlendFuncSeparate(source: u32, target: u32, source_alpha: u32, target_alpha: u32)
                    if [source, target, source_alpha, target_alpha].into_iter().all(is_factor);
                33 BlendColor(red: f32, green: f32, blue: f32, alpha: f32);
                34 BlendEquation(mode: u32)
                    if matches!(mode, FUNC_ADD | FUNC_SUBTRACT | FUNC_REVERSE_SUBTRACT | MIN | MAX);
                35 LogicOp(operation: u32) if matches!(operation, CLEAR..=SET);
                36 ColorMask(red: u8, green: u8, blue: u8, alpha: u8);
                37 DepthFunc(test: u32) if is_comparison(test);
                38 DepthMask(write: u8);
                39 StencilFunc(test: u32, reference: i32, mask: u32) if is_comparison(test);
                40 StencilMask(mask: u32);
                41 StencilOp(fail: u32, depth_fail: u32, pass: u32)
                    if [fail, depth_fail, pass].into_iter().all(is_stencil_action);

                50 ShadeModel(mode: u32) if matches!(mode, FLAT | SMOOTH);
                51 CullFace(face: u32) if is_face(face);
                52 FrontFace(winding: u32) if matches!(winding, CW | CCW);
                53 PolygonMode(face: u32, mode: u32)
                    if is_face(face) && matches!(mode, POINT | LINE | FILL);
                54 PolygonOffset(factor: f32, units: f32);
                55 LineWidth(width: f32) if width > 0.0;
                56 LineStipple(factor: i32, pattern: u16);
                57 PointSize(size: f32) if size > 0.0;

                60 Lightfv(light: u32, name: u32, values: Floats [light_values(name)])
                    if matches!(light, LIGHT0..=LIGHT7);
                61 LightModelfv(name: u32, values: Floats [light_model_values(name)])
                    if is_setting(name, values);
                62 Materialfv(face: u32, name: u32, values: Floats [material_values(name)])
                    if is_face(face);
                63 ColorMaterial(face: u32, name: u32)
                    if is_face(face) && material_values(name) == 4;
                64 Fogfv(name: u32, values: Floats [fog_values(name)]) if is_setting(name, values);

                70 BindTexture(target: u32, texture: u32) if is_texture_target(target);
                71 TexParameterfv(target: u32, name: u32, values: Floats [texture_values(name)])
                    if is_texture_target(target) && is_setting(name, values);
                72 TexEnvfv(
                    target: u32, name: u32, values: Floats [environment_values(target, name)]
                ) if is_setting(name, values);
                73 TexGenfv(axis: u32, name: u32, values: Floats [generation_values(name)])
                    if matches!(axis, S..=Q) && is_setting(name, values);
                74 CopyTexImage2D(
                    target: u32, level: i32, internal_format: u32,
                    x: i32, y: i32, width: i32, height: i32, border: i32
                ) if target == TEXTURE_2D && is_place(x, y)
                    && is_texture(level, internal_format, width, height, border);
                75 CopyTexSubImage2D(
                    target: u32, level: i32, to_x: i32, to_y: i32,
                    x: i32, y: i32, width: i32, height: i32
                ) if target == TEXTURE_2D && is_level(level)
                    && is_place(to_x, to_y) && is_place(x, y) && is_size(width, height);
                76 GenerateMipmap(target: u32) if is_texture_target(target);

                80 PixelZoom(x: f32, y: f32);
                81 PixelTransferf(name: u32, value: f32) if is_pixel_transfer(name);
                82 CopyPixels(x: i32, y: i32, width: i32, height: i32, buffer: u32)
                    if is_place(x, y) && is_size(width, height)
                    && matches!(buffer, COLOR..=STENCIL);
                83 ListBase(base: u32);
                84 End();
                85 EdgeFlag(is_edge: u8);
            }

            // Replayed as OpenGL declares them, but the hook has more to do. Images have no
            // padding, and little-endian elements.
            adapted {
                100 Viewport(x: i32, y: i32, width: i32, height: i32) if width >= 0 && height >= 0;
                101 Begin(mode: u32) if mode <= POLYGON;
                102 Vertex3f(x: f32, y: f32, z: f32);
                103 Vertex4f(x: f32, y: f32, z: f32, w: f32);
                104 Color4f(red: f32, green: f32, blue: f32, alpha: f32);
                105 Normal3f(x: f32, y: f32, z: f32);
                106 TexCoord2f(s: f32, t: f32);
                107 TexCoord4f(s: f32, t: f32, r: f32, q: f32);
                108 RasterPos4f(x: f32, y: f32, z: f32, w: f32);
                109 WindowPos3f(x: f32, y: f32, z: f32);

                110 TexImage1D(
                    target: u32, level: i32, internal_format: u32, width: i32, border: i32,
                    format: u32, element: u32, image: &'a [u8]
                ) if target == TEXTURE_1D && is_texture(level, internal_format, width, 1, border)
                    && is_image_or_none(width, 1, format, element, image);
                111 TexImage2D(
                    target: u32, level: i32, internal_format: u32, width: i32, height: i32,
                    border: i32, format: u32, element: u32, image: &'a [u8]
                ) if target == TEXTURE_2D
                    && is_texture(level, internal_format, width, height, border)
                    && is_image_or_none(width, height, format, element, image);
                112 TexSubImage1D(
                    target: u32, level: i32, x: i32, width: i32,
                    format: u32, element: u32, image: &'a [u8]
                ) if target == TEXTURE_1D && is_level(level) && is_place(x, 0)
                    && is_image(width, 1, format, element, image);
                113 TexSubImage2D(
                    target: u32, level: i32, x: i32, y: i32, width: i32, height: i32,
                    format: u32, element: u32, image: &'a [u8]
                ) if target == TEXTURE_2D && is_level(level) && is_place(x, y)
                    && is_image(width, height, format, element, image);
                114 DrawPixels(width: i32, height: i32, format: u32, element: u32, image: &'a [u8])
                    if is_image(width, height, format, element, image);
                115 Bitmap(
                    width: i32, height: i32, origin_x: f32, origin_y: f32,
                    move_x: f32, move_y: f32, bits: &'a [u8]
                ) if bitmap_bytes(width, height) == Some(bits.len());
                116 PolygonStipple(bits: &'a [u8]) if bitmap_bytes(32, 32) == Some(bits.len());
            }

            // The replayer carries these out itself.
            own {
                /// Sets the picture's width and height. The first also sets the viewport.
                200 Resize(width: u32, height: u32) if is_picture_size(width, height);
                /// Forgets all state, textures and lists, as a new context does.
                201 Reset();
                /// `glNewList`.
                202 NewList(list: u32, mode: u32)
                    if list != 0 && matches!(mode, COMPILE | COMPILE_AND_EXECUTE);
                /// `glEndList`.
                203 EndList();
                /// `glCallList`.
                204 CallList(list: u32);
                /// One element of `glCallLists`: calls the list this far past `glListBase`.
                205 CallListAt(offset: u32);
                /// `glDeleteLists`.
                206 DeleteLists(first: u32, count: u32);
                /// One element of `glDeleteTextures`.
                207 DeleteTexture(texture: u32);
                /// `glClipPlane`.
                208 ClipPlane(plane: u32, a: f64, b: f64, c: f64, d: f64)
                    if matches!(plane, CLIP_PLANE0..=CLIP_PLANE5);
            }
        }
    };
}

pub(crate) use with_calls;
